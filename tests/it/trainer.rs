//! A project that trains with Hugging Face's Trainer, and a shell script that stands in for Python.

use oomdoc::report::Fix;

use crate::support::{FULL_CARD, Folder, Output};

pub const IMPORTS: &str = "from transformers import Trainer, TrainingArguments";
pub const TRAIN: &str = "Trainer(model=None, args=args).train()";
pub const PLAIN: &str = "args = TrainingArguments(output_dir='o', per_device_train_batch_size=128)";
pub const BY_OPTIONS: &str = "p = ArgumentParser()\np.add_argument('--batch_size', type=int, default=8)\n\
    p.add_argument('--gradient_accumulation_steps', type=int, default=1)\na, rest = p.parse_known_args()\n\
    args = TrainingArguments(per_device_train_batch_size=a.batch_size, gradient_accumulation_steps=a.gradient_accumulation_steps)";

pub fn log(before: &str) -> String {
    format!(
        "{before}\nTraceback (most recent call last):\n  File \"/home/ada/job/train.py\", line 9, in <module>\n    {TRAIN}\n  \
         File \"/venv/site-packages/transformers/trainer.py\", line 2164, in train\n  \
         File \"/venv/site-packages/transformers/trainer.py\", line 3654, in training_step\n  \
         File \"/venv/site-packages/torch/nn/modules/linear.py\", line 125, in forward\n{FULL_CARD}\n"
    )
}

pub fn script(body: &str) -> String {
    format!("{IMPORTS}\n{body}\n{TRAIN}\n")
}

/// `train.py` with `body` in it, and the log of its crash, which starts with `before`.
pub fn project(body: &str, others: &[(&str, &str)], before: &str) -> Folder {
    let folder = Folder::with(others);
    folder.write("train.py", script(body));
    folder.write("job.log", log(before));
    folder
}

/// `./python` crashes while its arguments or `train.py` hold 128, and otherwise does `then`.
#[cfg(unix)]
pub fn job(body: &str, then: &str) -> Folder {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    let python = format!(
        "#!/bin/sh\ncrash() {{ cat job.log >&2; exit 1; }}\necho \"$@\" | cat - train.py | grep -q 128 && crash\n{then}\n"
    );
    let folder = project(body, &[("python", &python)], "");
    fs::set_permissions(folder.path("python"), fs::Permissions::from_mode(0o755)).unwrap();
    folder
}

pub fn first_fix(folder: &Folder) -> Fix {
    Output::of(&mut folder.command(&["job.log", "--format", "json"])).report().findings.remove(0).fixes.remove(0)
}
