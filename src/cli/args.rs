//! The arguments. Help, completions and the man page all come from this one definition.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, ColorChoice, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum, ValueHint};

use crate::analyser::typed::{setting, size, tried};
use crate::facts::{Bytes, Work};
use crate::render::Format;
use crate::report::Effect;

const EXAMPLES: &str = "\
Examples:
  oomdoc job.log                       diagnose a log
  oomdoc slurm-7.out slurm-7.err       one job, in several files
  oomdoc job.log snapshot.pickle       with PyTorch's allocator snapshot
  oomdoc --slurm-job 4711              ask Slurm for the job
  set -o pipefail; python train.py 2>&1 | oomdoc --tee
  oomdoc job.log --device-memory 24GiB --set batch_size=64
  oomdoc run --retry 2 -- python train.py --batch-size 64
  oomdoc fit --device 4090 -- python train.py --config sft.yaml
  oomdoc triage logs/                  group many jobs' failures

Exit status:
  0  no failure in the log       2  oomdoc could not do its work
  1  a failure was diagnosed     3  the job died of something else";

const FIT_EXAMPLES: &str = "\
Examples:
  oomdoc fit -- python train.py --config sft.yaml
  oomdoc fit --device 'A100 80GB' -- sbatch job.sh
  oomdoc fit --device 4090 -- vllm serve Qwen/Qwen3-8B
  oomdoc fit --model Qwen/Qwen3-8B --work training --device 4090

Exit status:
  0  it fits    1  it does not    2  it cannot be told";

/// Names the likely cause of a crashed machine-learning job, shows the evidence, and gives the parameter to change
#[derive(Parser)]
#[command(name = "oomdoc", version, after_help = EXAMPLES, max_term_width = 110)]
#[command(override_usage = "oomdoc [OPTIONS] [LOG]...\n       oomdoc <COMMAND> [OPTIONS] ...")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub diagnose: DiagnoseArgs,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct DiagnoseArgs {
    /// The parts of one job (stdout, stderr, ranks, memory snapshots), or a run's folder; none or `-` is standard input
    #[arg(value_name = "LOG", value_hint = ValueHint::AnyPath)]
    pub logs: Vec<PathBuf>,
    /// Ask Slurm for this job's output, script, limits and ending
    #[arg(long, value_name = "ID", value_parser = slurm_id)]
    pub slurm_job: Option<String>,
    /// Copy the input to stdout as it arrives; the report then goes to stderr
    #[arg(long)]
    pub tee: bool,
    /// The job's own exit status: 137 is a kill, and 0 means that it survived what it logged
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub exit_code: Option<i32>,
    /// Print the first fix that has a patch as a unified diff, in place of the report
    #[arg(long)]
    pub diff: bool,
    #[command(flatten)]
    pub permissions: Permissions,
}

#[derive(Args)]
pub struct Permissions {
    /// Make the first patch that --allow-effect lets through; under `run`, undo it unless an attempt passes
    #[arg(long)]
    pub apply: bool,
    /// Let --retry and --apply go as far as fixes with this effect on results
    #[arg(long, value_enum, value_name = "EFFECT")]
    allow_effect: Option<AllowEffect>,
}

impl Permissions {
    pub fn most_effect(&self) -> Effect {
        match self.allow_effect {
            None => Effect::Slower,
            Some(AllowEffect::Numerics) => Effect::Numerics,
            Some(AllowEffect::Experiment) => Effect::Experiment,
        }
    }
}

#[derive(Args)]
pub struct Common {
    /// The report's format
    #[arg(long, global = true, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Also write that format to a file; repeatable
    #[arg(long, global = true, value_name = "FORMAT=PATH", value_parser = output)]
    pub output: Vec<(Format, PathBuf)>,
    /// The device memory that the job could use, such as 24GiB
    #[arg(long, global = true, value_name = "SIZE", value_parser = size, allow_hyphen_values = true)]
    pub device_memory: Option<Bytes>,
    /// The RAM that the job could use, such as 64G
    #[arg(long, global = true, value_name = "SIZE", value_parser = size, allow_hyphen_values = true)]
    pub host_memory: Option<Bytes>,
    /// A setting that the log does not print; repeatable
    #[arg(long, global = true, value_name = "NAME=VALUE", value_parser = setting, allow_hyphen_values = true)]
    pub set: Vec<(String, String)>,
    /// The job's command line, as typed; it is read, never run
    #[arg(long = "command", global = true, value_name = "LINE", value_parser = command_line)]
    pub command_line: Option<String>,
    /// What the job does
    #[arg(long, global = true, value_enum, ignore_case = true)]
    pub work: Option<Work>,
    /// The application or framework, by its id in `oomdoc frameworks`; repeatable
    #[arg(long, global = true, value_name = "ID")]
    pub program: Vec<String>,
    /// The model: a Hub id, a name, or a local folder or file
    #[arg(long, global = true, value_name = "NAME_OR_PATH", value_hint = ValueHint::AnyPath, value_parser = NonEmptyStringValueParser::new())]
    pub model: Option<String>,
    /// The step at which the job failed; 0 is before the first had ended
    #[arg(long, global = true, value_name = "N")]
    pub step: Option<u64>,
    /// A change that did not help; repeatable
    #[arg(long, global = true, value_name = "NAME[=VALUE]", value_parser = tried, allow_hyphen_values = true)]
    pub tried: Vec<(String, Option<String>)>,
    /// A config, launch script or nvidia-smi output to take settings from; repeatable
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub context: Vec<PathBuf>,
    /// Where the job's files are [default: the current folder]
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub project: Option<PathBuf>,
    /// Read none of the job's files
    #[arg(long, global = true, conflicts_with = "project")]
    pub no_project: bool,
    /// A team's own frameworks, in the format of the built-in catalog; repeatable
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub catalog: Vec<PathBuf>,
    /// The least severity that gives status 1; `never` also turns 3 into 0
    #[arg(long, global = true, value_enum, value_name = "SEVERITY", default_value_t = FailOn::Error)]
    pub fail_on: FailOn,
    /// When to use colour; NO_COLOR and CLICOLOR_FORCE are honoured
    #[arg(long, global = true, value_enum, value_name = "WHEN", default_value_t = ColorChoice::Auto)]
    pub color: ColorChoice,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a job, pass its output through, and diagnose it if it fails
    #[command(
        after_help = "Examples:\n  oomdoc run --inspect -- python train.py\n  oomdoc run --retry 3 --allow-effect experiment -- python train.py --batch-size 512"
    )]
    Run(RunArgs),
    /// Tell whether a job will fit, and the most that does; it runs nothing
    #[command(after_help = FIT_EXAMPLES)]
    Fit(FitArgs),
    /// Put back the files that a killed `run --retry --apply` left edited
    Undo,
    /// Diagnose many jobs, and group their failures
    #[command(
        after_help = "Examples:\n  oomdoc triage logs/ run.zip\n  oomdoc triage logs/ --format json > jobs.jsonl"
    )]
    Triage {
        /// Folders, logs or zip archives
        #[arg(value_name = "PATH", required = true, value_hint = ValueHint::AnyPath)]
        paths: Vec<PathBuf>,
    },
    /// Show what changed between two runs of one job
    #[command(
        after_help = "Examples:\n  oomdoc compare fp32.log mixed.log\n  oomdoc compare batch4.json batch8.json --device-memory 24GiB"
    )]
    Compare {
        /// A log, a snapshot, or a JSON report of `oomdoc run`
        #[arg(value_hint = ValueHint::FilePath)]
        a: PathBuf,
        /// The other run's
        #[arg(value_hint = ValueHint::FilePath)]
        b: PathBuf,
    },
    /// Show a cause's page, or list the causes
    Explain {
        /// A cause's id, such as replay-buffer
        cause: Option<String>,
    },
    /// List the frameworks whose parameters are known
    Frameworks,
    /// Print the JSON Schema of the report
    Schema,
    /// Print a completion script
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man,
}

#[derive(Args)]
pub struct FitArgs {
    /// The GPU, such as 4090 or 'A100 80GB' [default: this machine's]
    #[arg(long, value_name = "NAME")]
    pub device: Option<String>,
    /// How many GPUs the job has
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub devices: Option<u32>,
    /// Print the first fix that has a patch as a unified diff, in place of the report
    #[arg(long)]
    pub diff: bool,
    #[command(flatten)]
    pub permissions: Permissions,
    /// The job's command; it is read, never run
    #[arg(value_name = "CMD", trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<String>,
}

#[derive(Args)]
pub struct RunArgs {
    /// Rerun up to N times, with the best fix applied that leaves results unchanged
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub retry: u32,
    /// Have a Python job record what it held when it failed
    #[arg(long)]
    pub inspect: bool,
    /// End the job once its loss is NaN for good, and count that as its failure
    #[arg(long)]
    pub stop_on_nan: bool,
    #[command(flatten)]
    pub permissions: Permissions,
    /// The job's command
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum FailOn {
    Error,
    Warning,
    Never,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum AllowEffect {
    Numerics,
    Experiment,
}

fn command_line(text: &str) -> Result<String, &'static str> {
    crate::parse::command_of_line(text)
        .map(|_| text.to_owned())
        .ok_or("write the job's command in quotes, such as 'python train.py -b 64'")
}

fn slurm_id(text: &str) -> Result<String, &'static str> {
    let is_an_id =
        text.splitn(2, ['_', '+']).all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()));
    is_an_id.then(|| text.to_owned()).ok_or("write the job's number, such as 4711, or 4711_3 for a task of an array")
}

fn output(text: &str) -> Result<(Format, PathBuf), &'static str> {
    let (format, path) = text
        .split_once('=')
        .filter(|(_, path)| !path.is_empty())
        .ok_or("write FORMAT=PATH, such as json=report.json")?;
    let format = Format::from_str(format, true)
        .map_err(|_| "the formats are text, json, markdown, html, github, gitlab and junit")?;
    Ok((format, path.into()))
}

pub const TRIAGE_FORMATS: [Format; 4] = [Format::Text, Format::Json, Format::Markdown, Format::Html];

pub fn parse() -> Cli {
    Cli::from_arg_matches(&command().get_matches()).unwrap_or_else(|error| error.exit())
}

/// Under `triage`, `--format` takes fewer values than it does elsewhere.
fn command() -> clap::Command {
    let command = Cli::command();
    let names = TRIAGE_FORMATS.iter().filter_map(Format::to_possible_value);
    let parser = PossibleValuesParser::new(names).try_map(|name| Format::from_str(&name, false));
    let format = command.get_arguments().find(|argument| argument.get_id() == "format").cloned();
    command.mut_subcommand("triage", |triage| triage.args(format.map(|format| format.value_parser(parser))))
}

pub fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "oomdoc", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// One page for the command and its subcommands, since only one file is printed.
pub fn man_page() -> String {
    let command = Cli::command().after_help(None).disable_help_subcommand(true);
    let mut page = Vec::new();
    let man = clap_mangen::Man::new(command.clone());
    // Writing to a vector cannot fail.
    let _ = man.render_title(&mut page);
    let _ = man.render_name_section(&mut page);
    let _ = man.render_synopsis_section(&mut page);
    let _ = man.render_options_section(&mut page);
    let mut page = String::from_utf8_lossy(&page).into_owned();
    let verbatim = |text: &str| format!(".nf\n{}\n.fi\n", text.replace('\\', "\\e").replace('-', "\\-"));
    page.push_str(".SH COMMANDS\n");
    for subcommand in command.get_subcommands() {
        let help = subcommand
            .clone()
            .bin_name(format!("oomdoc {}", subcommand.get_name()))
            .disable_help_flag(true)
            .term_width(70)
            .render_help();
        page.push_str(&format!(".SS {}\n{}", subcommand.get_name(), verbatim(help.to_string().trim_end())));
    }
    for section in EXAMPLES.split("\n\n").filter_map(|section| section.split_once(":\n")) {
        page.push_str(&format!(".SH {}\n{}", section.0.to_uppercase(), verbatim(section.1)));
    }
    page
}
