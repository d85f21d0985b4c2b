//! The reports that oomdoc was built for. Their answers must follow from the log, so each is also varied.

use oomdoc::report::{Basis, Cause, Confidence, CurrentSource, Outcome, Scalar, Severity};
use oomdoc::{Analyser, Options};

use crate::strict::{Edit, NonEmpty};
use crate::support::{GIB, case, changes, files, finding, finding_with, piped, proposed, proposed_count};

#[test]
fn brax_replay_buffer() {
    let finding = finding(&case("founding/brax-sac"));
    assert_eq!((finding.cause, finding.confidence), (Cause::ReplayBuffer, Confidence::High));
    let memory = finding.memory.as_ref().unwrap();
    assert_eq!((memory.requested_bytes, memory.limit_bytes), (Some(53_280_000_000), Some(19_038_830_536)));
    assert!(memory.derived.contains(&"limit_bytes".to_owned()));
    let fix = &finding.fixes[0];
    assert_eq!((fix.apply.as_str(), fix.basis), ("sac.train(..., max_replay_size=3_500_000)", Basis::Computed));
    assert_eq!(fix.changes[0].current, Some(Scalar::Integer(30_000_000)));
    assert!(fix.notes.concat().contains("defaults to num_timesteps"));
    assert_eq!(finding.will_not_help, ["batch_size", "num_envs", "XLA_PYTHON_CLIENT_MEM_FRACTION"]);
}

#[test]
fn brax_with_wider_rows_gets_fewer_of_them() {
    let log =
        case("founding/brax-sac").edit("30000000,444", "3000000,4440").edit("/home/user/project", "/srv/elsewhere");
    let finding = finding(&log);
    assert_eq!(finding.fixes[0].changes[0].current, Some(Scalar::Integer(3_000_000)));
    // A third of 17.73 GiB holds 357,000 rows of 17,760 bytes.
    assert_eq!(proposed_count(&finding, "max_replay_size"), Some(350_000));
}

#[test]
fn brax_on_a_smaller_card_gets_fewer_rows() {
    let finding = finding_with(&case("founding/brax-sac"), Options::default().device_memory(4 * GIB));
    // A third of JAX's 3 GiB holds 604,000 rows of 1,776 bytes.
    assert_eq!(proposed_count(&finding, "max_replay_size"), Some(600_000));
}

#[test]
fn sheeprl_pure_fp16() {
    let finding = finding(&case("founding/sheeprl-dreamer"));
    assert_eq!((finding.cause, &finding.memory), (Cause::Fp16Overflow, &None));
    let lines: Vec<_> = finding.fixes.iter().map(|fix| fix.apply.as_str()).collect();
    assert_eq!(lines, ["fabric.precision=bf16-true", "fabric.precision=16-mixed", "fabric.precision=32-true"]);
    assert!(finding.fixes[0].notes.concat().contains("mixed"));
}

#[test]
fn sheeprl_on_a_card_without_bf16() {
    for card in ["Tesla V100-SXM2-16GB", "Quadro P5000", "NVIDIA GeForce GTX 970"] {
        let finding = finding(&format!("GPU 0: {card}\n{}", case("founding/sheeprl-dreamer")));
        let values: Vec<_> = changes(&finding).map(|change| change.proposed.as_ref().unwrap().to_string()).collect();
        assert_eq!(values, ["16-mixed", "32-true"]);
    }
}

#[test]
fn sheeprl_in_fp32_is_not_an_overflow() {
    let finding = finding(&case("founding/sheeprl-dreamer").edit("16-true", "32-true"));
    assert_ne!(finding.cause, Cause::Fp16Overflow);
    assert!(changes(&finding).non_empty().all(|change| change.parameter != "fabric.precision"), "{finding:?}");
}

#[test]
fn alphazero_learning_batch() {
    let finding = finding(&case("founding/alphazero-connect-four"));
    assert_eq!(finding.cause, Cause::BatchSize);
    let names: Vec<_> = changes(&finding).map(|change| change.parameter.rsplit('.').next().unwrap()).take(4).collect();
    assert_eq!(names, ["batch_size", "loss_computation_batch_size", "mem_buffer_size", "num_filters"]);
    let batch = &finding.fixes[0].changes[0];
    assert_eq!(
        (batch.parameter.as_str(), batch.current_source),
        ("LearningParams.batch_size", Some(CurrentSource::Default))
    );
    assert_eq!((&batch.current, &batch.proposed), (&Some(Scalar::Integer(1024)), &Some(Scalar::Integer(256))));
    assert!(finding.fixes[0].notes.concat().contains("session"));
}

#[test]
fn alphazero_with_another_batch() {
    for name in ["LearningParams.batch_size", "batch_size"] {
        let finding = finding_with(&case("founding/alphazero-connect-four"), Options::default().set(name, "4096"));
        assert_eq!(proposed(&finding, "LearningParams.batch_size").unwrap(), "1024");
    }
}

#[test]
fn habitat_model_on_the_cpu() {
    let log = format!("NUM_PROCESSES: 4\n{}", case("founding/habitat-ddppo"));
    let on_12 = finding(&log);
    assert_eq!((on_12.cause, on_12.severity), (Cause::GpuUnderused, Severity::Note));
    assert!(on_12.summary.contains("CPU"));
    assert_eq!(proposed_count(&on_12, "NUM_PROCESSES"), Some(6));
    assert_eq!(proposed_count(&finding(&log.edit("12210MiB", "24576MiB")), "NUM_PROCESSES"), Some(12));
    assert!(!finding(&log.edit("  G  ", "  C  ")).summary.contains("CPU"));
}

#[test]
fn a_question_about_mixed_precision_is_no_crash() {
    let report = oomdoc::diagnose(
        "With AMP on, memory stays the same.\nPyTorch version: 1.7.1\nGPU 0: Tesla T4\n[pip3] pytorch-lightning==1.1.4\n",
    );
    assert_eq!((report.outcome, report.findings.len()), (Outcome::NoFailure, 0));
    assert!(report.environment.frameworks.iter().any(|framework| framework.version.as_deref() == Some("1.1.4")));
    assert_eq!(report.environment.devices[0].name, "Tesla T4");
    assert!(report.next_step.unwrap().contains("max_memory_allocated"));
}

#[test]
fn dump_files_give_a_table_alone_and_shapes_beside_a_crash() {
    let with = |crash: Option<&str>| {
        let mut analyser = Analyser::new(Options::default());
        for path in files("fixtures/xla-dumps/brax-sac-cpu-init", "txt") {
            analyser.feed(&path.to_string_lossy(), &std::fs::read(&path).unwrap());
        }
        crash.inspect(|name| analyser.feed("crash", case(name).as_bytes()));
        analyser.finish()
    };
    let alone = with(None);
    assert_eq!((alone.outcome, alone.buffers[0].count), (Outcome::NoFailure, 1));
    assert_eq!(with(Some("cpu-runs/brax-sac-cpu-init")).findings[0].buffers[0], alone.buffers[0]);
}

#[test]
fn the_terminal_reports() {
    for name in ["brax-sac", "sheeprl-dreamer", "alphazero-connect-four", "habitat-ddppo"] {
        insta::assert_snapshot!(name, piped(case(&format!("founding/{name}")), &[]).stdout);
    }
}
