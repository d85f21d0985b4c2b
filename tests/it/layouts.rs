//! The places where people keep a value, and the patch for each.

use std::fs;

use serde_json::json;

use crate::strict::{Edit, NonEmpty};
use crate::support::{FULL_CARD, Folder, crash, in_repository};
use crate::trainer::{BY_OPTIONS, first_fix, project};

const APPLY: [&str; 3] = ["--apply", "--allow-effect", "experiment"];
const BARE: &str = "$ python train.py";

fn taking(setup: &str, value: &str) -> String {
    format!("{setup}\nargs = TrainingArguments(per_device_train_batch_size={value})")
}

#[track_caller]
fn assert_patched(folder: &Folder, path: &str, line: u64) {
    let fix = first_fix(folder);
    let site = fix.changes[0].site.as_ref().map(|site| (site.path.as_str(), site.line));
    assert!(site == Some((path, line)) && fix.patch.is_some(), "{fix:?}");
}

#[test]
fn a_config_that_is_reached_indirectly_is_patched() {
    let ini = taking("import configparser\nc = configparser.ConfigParser()\nc.read('a.ini')", "c.getint('train', 'n')");
    assert_patched(&project(&ini, &[("a.ini", "[test]\nn = 4\n[train]\nn = 128\n")], BARE), "a.ini", 4);

    let overriding = taking("import sys\nbs = 8\nexec(open(sys.argv[1]).read())", "bs");
    assert_patched(&project(&overriding, &[("big.py", "\nbs = 128\n")], "$ python train.py big.py"), "big.py", 2);

    let flags = "from ml_collections import config_flags\nC = config_flags.DEFINE_config_file('config')";
    let config =
        "import ml_collections\ndef get_config():\n  c = ml_collections.ConfigDict()\n  c.bs = 128\n  return c\n";
    let folder = project(&taking(flags, "C.value.bs"), &[("big.py", config)], "$ python train.py --config=big.py");
    assert_patched(&folder, "big.py", 4);
}

#[test]
fn a_projects_own_way_of_merging_is_followed() {
    let sections =
        "c = yaml.safe_load(open('c.yaml'))\nall = {}\nfor name in ['defaults', *sys.argv[1:]]:\n  all.update(c[name])";
    let yaml = ("c.yaml", "defaults:\n  n: 8\nbig:\n  n: 128\ndebug:\n  n: 2\n");
    let folder = project(&taking(&format!("import sys\n{sections}"), "all['n']"), &[yaml], "$ python train.py big");
    assert_patched(&folder, "c.yaml", 4);

    let by_name = "import importlib, sys\nexp = importlib.import_module(sys.argv[1].removesuffix('.py')).Exp()";
    let by_path = "import importlib.util, sys\nspec = importlib.util.spec_from_file_location('exp', sys.argv[1])\n\
        exp = importlib.util.module_from_spec(spec).Exp()";
    let class = ("big.py", "class Exp:\n  def __init__(self):\n    self.n = 128\n");
    for setup in [by_name, by_path] {
        assert_patched(&project(&taking(setup, "exp.n"), &[class], "$ python train.py big.py"), "big.py", 3);
    }

    let finder = (
        "kinds/__init__.py",
        "import importlib\ndef find(name):\n  return getattr(importlib.import_module(name), 'Exp')\n",
    );
    let folder = project(&taking("import kinds", "kinds.find('big')().n"), &[class, finder], BARE);
    assert_patched(&folder, "big.py", 3);

    let branches =
        "import types\nc = types.SimpleNamespace(batch_size=4)\nc.batch_size = 128\nif False:\n  c.batch_size = 2";
    assert_patched(&project(&taking(branches, "c.batch_size"), &[], BARE), "train.py", 4);
}

#[test]
fn of_several_names_the_most_exact_one_that_is_read_counts() {
    let source = "import fire, torch\ndef train(batch_size=128, micro_batch_size=16):\n  \
        for _ in range(batch_size // micro_batch_size):\n    net(torch.rand(micro_batch_size, 8)).backward()\nfire.Fire(train)\n";
    let folder = Folder::with(&[("train.py", source)]);
    folder.write("job.log", crash("").edit("main()", "fire.Fire(train)"));
    let report = folder.oomdoc(&["job.log", "--format=json", "--command", "python train.py --batch_size 32"]).report();
    assert_eq!(report.findings[0].fixes[0].changes[0].parameter, "--micro_batch_size");
}

#[test]
fn a_file_of_options_is_patched() {
    let folder = project(BY_OPTIONS, &[("args.txt", "--seed\n1\n--batch_size\n128\n")], "$ python train.py @args.txt");
    assert_patched(&folder, "args.txt", 4);

    let body = BY_OPTIONS.edit("a, rest =", "p.add_argument('--config', is_config_file=True)\na, rest =");
    let folder = project(&body, &[("a.txt", "seed = 1\nbatch_size = 128\n")], "$ python train.py --config a.txt");
    assert_patched(&folder, "a.txt", 2);
}

#[test]
fn the_launcher_that_names_the_log_or_that_a_message_quotes_is_patched() {
    let decoy = ("a.sh", "#SBATCH --output=other.log\npython train.py --batch_size 16\n");
    let named = ("b.sh", "#SBATCH --output=job.log\npython train.py --batch_size 128\n");
    assert_patched(&project(BY_OPTIONS, &[decoy, named], ""), "b.sh", 2);

    let quoted = ("b.sh", "N=128\npython train.py --batch_size $N\n");
    let folder = project(BY_OPTIONS, &[decoy, quoted], "");
    folder.write(
        "job.log",
        folder.read("job.log") + "slurm_script: line 2: 71 Aborted  python train.py --batch_size $N\n",
    );
    assert_patched(&folder, "b.sh", 1);
}

#[test]
fn a_launchers_arrays_loops_and_helpers_are_followed() {
    let rows = "ROWS=(\n'a 16'\n'b 128'\n)\nT=2\nread -r name n <<< \"${ROWS[$((T - 1))]}\"\npython train.py --batch_size $n\n";
    assert_patched(&project(BY_OPTIONS, &[("go.sh", rows)], "$ bash go.sh"), "go.sh", 3);

    let sweep = "declare -A N=(\n[cats]=64\n[dogs]=128\n[birds]=32\n)\nfor set in cats dogs birds; do\n  \
        python train.py --set $set --batch_size ${N[$set]}\ndone\n";
    assert_patched(&project(BY_OPTIONS, &[("go", sweep)], "$ bash go\non cats\non dogs"), "go", 3);

    let make = ("Makefile", "\nN = 128\nexport SEED N\nall:\n\tpython train.py\n");
    assert_patched(&project(&taking("import os", "int(os.environ['N'])"), &[make], "$ make"), "Makefile", 2);
}

#[test]
fn a_sweep_whose_failing_turn_is_not_known_has_no_value() {
    let by_loop = ("go.sh", "for n in 32 128; do\n  python train.py --batch_size $n\ndone\n");
    let by_helper = ("go.sh", "bash one.sh 32\nbash one.sh 128\n");
    for launcher in [by_loop, by_helper] {
        let folder = project(BY_OPTIONS, &[launcher, ("one.sh", "python train.py --batch_size $1\n")], "$ bash go.sh");
        let fix = first_fix(&folder);
        assert!(fix.changes[0].current.is_none() && fix.patch.is_none(), "{fix:?}");
    }
}

#[test]
fn a_turn_is_not_patched_where_another_that_the_log_cannot_name_may_have_failed() {
    let sweep = "declare -A N=(\n[cifar]=64\n[stl]=128\n)\nfor set in cifar stl; do\n  \
        python train.py --set $set --batch_size ${N[$set]}\ndone\n";
    let fix = first_fix(&project(BY_OPTIONS, &[("go.sh", sweep)], "$ bash go.sh\non cifar\non stl"));
    assert!(fix.patch.is_none() && fix.notes.concat().contains("No patch: nothing shows"), "{fix:?}");
}

#[test]
fn a_class_that_a_decorator_registers_is_found_by_its_name() {
    let base = (
        "base.py",
        "ALL = {}\ndef register(name):\n  def add(own):\n    ALL[name] = own\n    return own\n  return add\n",
    );
    let tasks =
        "from base import register\n@register('big')\nclass A:\n  n = 128\n@register('small')\nclass B:\n  n = 2\n";
    let body = taking("import sys, tasks\nfrom base import ALL", "ALL[sys.argv[1]]().n");
    assert_patched(&project(&body, &[base, ("tasks.py", tasks)], "$ python train.py big"), "tasks.py", 4);
}

#[test]
fn the_variables_of_a_settings_library_are_followed_to_their_file() {
    let line = |body: &str, files: &[(&str, &str)]| {
        let site = first_fix(&project(body, files, BARE)).changes.remove(0).site.unwrap();
        format!("{}:{}", site.path, site.line)
    };
    let pydantic = "class Part:\n  n: int = 8\nclass All:\n  part: Part = Part()\n  \
        model_config = dict(env_prefix='A_', env_nested_delimiter='__', env_file=('.env', '.env.big'))";
    let files = [(".env", "A_PART__N=16\n"), (".env.big", "A_PART__N=128\n")];
    assert_eq!(line(&taking(pydantic, "All().part.n"), &files), ".env.big:1");

    let dynaconf = "import os, dynaconf\nos.environ['ENV_FOR_DYNACONF'] = 'big'\n\
        c = dynaconf.Dynaconf(settings_files=['s.toml'], environments=True)";
    assert_eq!(line(&taking(dynaconf, "c.n"), &[("s.toml", "[default]\nn = 8\n[big]\nn = 128\n")]), "s.toml:4");
}

#[test]
fn a_request_for_each_core_grows_by_the_share_that_the_job_needs() {
    let folder =
        Folder::with(&[("job.sh", "#BSUB -n 4\n#BSUB -R \"rusage[mem=10GB]\"\n#BSUB -o job.log\npython a.py\n")]);
    let log = "Sender: LSF System\nTERM_MEMLIMIT: job killed after reaching LSF memory usage limit.\n\
        Max Memory : 40960 MB\nTotal Requested Memory : 40960.00 MB\n";
    folder.write("job.log", log);
    assert!(first_fix(&folder).patch.unwrap().contains("+#BSUB -R \"rusage[mem=16GB]\""));
}

#[test]
fn a_deepspeed_file_is_kept_in_agreement() {
    let body =
        "args = TrainingArguments(per_device_train_batch_size=128, gradient_accumulation_steps=1, deepspeed='ds.json')";
    let json = "{\"zero_optimization\": {\"stage\": 2},\n\"train_micro_batch_size_per_gpu\": 128,\n\"gradient_accumulation_steps\": 1}";
    let folder = project(body, &[("ds.json", json)], BARE);
    folder.oomdoc(&["job.log", "--apply"]);
    assert_eq!(folder.read("ds.json"), json.edit("128", "32").edit(": 1}", ": 4}"));
    assert!(folder.read("train.py").contains("size=32, gradient_accumulation_steps=4"));
}

#[test]
fn the_runs_record_beats_the_source() {
    let folder = project(&taking("BS = 16", "BS"), &[], "");
    let run = "wandb/run-1/files";
    folder.write(&format!("{run}/config.yaml"), "per_device_train_batch_size:\n  value: 128\n");
    folder.write(&format!("{run}/output.log"), folder.read("job.log"));
    let fix =
        folder.oomdoc(&[&format!("{run}/output.log"), "--format=json"]).report().findings.remove(0).fixes.remove(0);
    assert!(fix.patch.is_none() && fix.notes.concat().contains("now holds 16, and not the 128"), "{fix:?}");
}

#[test]
fn a_notebooks_patch_changes_one_source_line_of_the_last_cell_that_set_it() {
    let cell = |source: &[&str], outputs| json!({"cell_type": "code", "source": source, "outputs": outputs});
    let (name, value) = FULL_CARD.split_once(": ").unwrap();
    let error = json!([{"output_type": "error", "ename": name, "evalue": value, "traceback": [FULL_CARD]}]);
    let cells = [
        cell(&["from torch.utils.data import DataLoader\n", "BS = 256"], json!([])),
        cell(&["name = \"é\"\n", "BS = 128  # \"big\"\n", "loader = DataLoader(rows, BS)"], json!([])),
        cell(&["for x in loader:\n", "    model(x).backward()"], error),
        cell(&["BS = 4"], json!([])),
    ];
    let before = serde_json::to_string_pretty(&json!({"cells": cells, "nbformat": 4})).unwrap();
    let folder = Folder::with(&[("a.ipynb", &before)]);
    assert!(folder.oomdoc(&["a.ipynb"]).stdout.contains("a.ipynb, cell 2  BS: 128 → 32"));
    folder.oomdoc(&[&["a.ipynb"][..], &APPLY].concat());
    assert_eq!(folder.read("a.ipynb"), before.edit("BS = 128", "BS = 32"));
}

/// A job whose `function` keeps each step's loss, with a log in which the probe names the list.
fn keeping_graphs(function: &str) -> (Folder, String) {
    let source = format!(
        "import torch\ndef {function}():\n    history = []\n    for x in rows:\n        \
         loss = (net(x) - x.sum(-1, keepdim=True)).pow(2).mean()\n        history.append(loss)\n{function}()\n"
    );
    let log = fs::read_to_string(in_repository("fixtures/inspected/ram-leak-make.log")).unwrap();
    let log = &log[log.find("Traceback").unwrap()..];
    let folder = Folder::with(&[("ranker/train.py", &source)]);
    folder.write("job.log", log.edit("in main\n", &format!("in {function}\n")));
    let fixes = folder.oomdoc(&["job.log", "--format=json"]).report().findings.remove(0).fixes;
    assert!(!fixes.iter().non_empty().any(|fix| fix.apply.contains("batch")), "{fixes:?}");
    assert!(folder.oomdoc(&["job.log", "--apply"]).stderr.contains("changed ranker/train.py:"));
    (folder, source)
}

#[test]
fn a_graph_that_the_probe_saw_kept_is_detached() {
    let (folder, before) = keeping_graphs("main");
    assert_eq!(folder.read("ranker/train.py"), before.edit("(loss)", "(loss.detach())"));
}

#[test]
fn an_evaluation_that_keeps_its_graphs_loses_its_gradients() {
    let (folder, before) = keeping_graphs("evaluate");
    assert_eq!(folder.read("ranker/train.py"), before.edit("def ", "@torch.no_grad()\ndef "));
}
