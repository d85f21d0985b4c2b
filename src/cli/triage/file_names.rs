//! Which files are logs, and which of them are parts of one job, by their names.

const COMPRESSED: [&str; 4] = [".gz", ".zst", ".xz", ".bz2"];
const STREAMS: [&str; 6] = ["out", "err", "log", "txt", "stdout", "stderr"];
/// Sources, configs, data and reports. They can quote an error, or are large, and are not logs.
const NOT_LOGS: &str = "py pyc pyi jl rs c cc cpp h hpp cu js ts css r sh bash bat ps1 mk cmake sbatch slurm pbs md rst tex \
    html xml json yaml yml toml cfg conf ini gin env lock patch diff csv tsv parquet arrow pt pth ckpt safetensors bin gguf npy \
    npz h5 pkl pickle prof onnx wandb png jpg svg pdf mp4 tar so";
/// What a project keeps beside its logs, by the first word of the name.
const PROJECT_FILES: &str = "makefile gnumakefile justfile dockerfile containerfile jenkinsfile snakefile pipfile procfile \
    cmakelists license licence copying notice authors readme changelog manifest requirements constraints";

pub fn is_log_name(path: &str) -> bool {
    let name = uncompressed(path.rsplit('/').next().unwrap_or(path)).to_ascii_lowercase();
    let is_among = |list: &str, word: &str| list.split(' ').any(|own| own == word);
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_a_stream = extension != "txt" && STREAMS.contains(&extension);
    let is_the_projects = is_among(PROJECT_FILES, name.split(['.', '-', '_']).next().unwrap_or_default());
    is_a_stream || !(is_the_projects || is_among(NOT_LOGS, extension) || name.contains("tfevents"))
}

/// Whether nothing but a log would have this name, so that it is missed if it cannot be read.
pub fn says_log(path: &str) -> bool {
    let name = uncompressed(path.rsplit('/').next().unwrap_or(path));
    name != "a.out" && name.rsplit_once('.').is_some_and(|(_, extension)| STREAMS.contains(&extension))
}

fn uncompressed(name: &str) -> &str {
    COMPRESSED.iter().find_map(|extension| name.strip_suffix(extension)).unwrap_or(name)
}

/// What the paths of one job's files have in common.
pub fn job_name(path: &str) -> String {
    let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
    let mut name = uncompressed(name);
    while let Some((stem, _)) = name.rsplit_once('.').filter(|(_, extension)| STREAMS.contains(extension)) {
        name = stem;
    }
    // PBS writes `job.o123` and `job.e123`.
    if let Some((stem, id)) = name.rsplit_once(".e").filter(|(_, id)| is_number(id)) {
        return format!("{folder}/{stem}.o{id}");
    }
    let name = without_rank(name);
    let stem = ["stdout", "stderr", "out", "err"]
        .iter()
        .find_map(|stream| name.strip_suffix(stream).filter(|stem| stem.is_empty() || stem.ends_with(['-', '_'])));
    match stem.unwrap_or(name).trim_end_matches(['-', '_', '.']) {
        "" => without_rank_folder(folder).to_owned(),
        stem => format!("{}/{stem}", without_rank_folder(folder)),
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `train.rank3` and `train_rank_3` are `train`; `lora_rank8` is a job of its own.
fn without_rank(name: &str) -> &str {
    let before_number = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let stem = before_number
        .trim_end_matches(['-', '_', '.'])
        .strip_suffix("rank")
        .filter(|_| before_number.len() < name.len());
    let is_word = |stem: &&str| {
        (stem.is_empty() || stem.ends_with(['-', '_', '.'])) && !stem.trim_end_matches(['-', '_']).ends_with("lora")
    };
    stem.filter(is_word).unwrap_or(name)
}

/// torchrun writes `attempt_0/3/stderr.log`, and Open MPI `rank.3/stderr`.
fn without_rank_folder(folder: &str) -> &str {
    let Some((parent, last)) = folder.rsplit_once('/') else { return folder };
    let is_from_torchrun =
        is_number(last) && parent.rsplit('/').next().is_some_and(|name| name.starts_with("attempt_"));
    if is_from_torchrun || without_rank(last).is_empty() { parent } else { folder }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_jobs_files_share_a_name() {
        for (a, b) in [
            ("x/slurm-7.out", "x/slurm-7.err.gz"),
            ("x/train.rank0.log", "x/train.rank12.log"),
            ("x/job/rank_0.txt", "x/job/stderr.log"),
            ("x/job.o55", "x/job.e55"),
            ("x/7_log.out", "x/7_log.err"),
            ("x/attempt_0/0/stdout.log", "x/attempt_0/3/stderr.log"),
            ("x/1/rank.0/stderr", "x/1/rank.1/stderr"),
        ] {
            assert_eq!(job_name(a), job_name(b));
        }
    }

    #[test]
    fn a_projects_own_files_are_no_logs() {
        let names =
            ["x/Makefile", "Dockerfile.gpu", "requirements-dev.txt", "LICENSE", "make.log", "makefile.out", "output"];
        assert_eq!(names.map(is_log_name), [false, false, false, false, true, true, true]);
    }

    #[test]
    fn other_jobs_files_do_not() {
        for (a, b) in [
            ("x/slurm-7.out", "x/slurm-8.out"),
            ("x/slurm-7_1.out", "x/slurm-7_2.out"),
            ("runs/1/stdout.log", "runs/2/stdout.log"),
            ("x/lora_rank8.log", "x/lora_rank16.log"),
            ("x/timeout.log", "x/time.log"),
        ] {
            assert_ne!(job_name(a), job_name(b));
        }
    }
}
