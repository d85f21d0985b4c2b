//! What an expert reads from a shape, a stage, a platform or a loss.

use itertools::Itertools;
use oomdoc::report::{Cause, Confidence, Finding, Severity};

use crate::strict::{Edit, NonEmpty};
use crate::support::{case, changes, crash, finding};

fn tensorflow(shape: &str, node: &str) -> Finding {
    finding(&format!(
        "ResourceExhaustedError: OOM when allocating tensor with shape[{shape}] and type float on device:GPU:0\n\t [[node {node} ]]"
    ))
}

fn losses(values: &[f64], rate: &str) -> String {
    values.iter().map(|loss| format!("{{'loss': {loss:?}, 'learning_rate': {rate}, 'epoch': 0.1}}\n")).collect()
}

#[test]
fn a_shape_tells_a_weight_from_a_batch_from_one_sample() {
    let causes =
        [("401408,1024", "dense/MatMul"), ("512,112,112,64", "conv/Conv2D"), ("4,4000,4000,96", "conv/Conv2D")];
    let found = causes.map(|(shape, node)| tensorflow(shape, node));
    assert_eq!(found.each_ref().map(|own| own.cause), [Cause::ModelSize, Cause::BatchSize, Cause::InputSize]);
    assert!(found[0].fixes[0].apply.contains("pool before flattening"));
    assert!(found[2].fixes[0].changes.iter().non_empty().all(|change| !change.parameter.contains("batch")));
}

#[test]
fn a_square_difference_is_a_broadcast_and_a_square_product_is_not() {
    assert!(tensorflow("120000,120000", "loss/sub_1").fixes[0].apply.contains("(N,) against (N, 1)"));
    assert!(!tensorflow("120000,120000", "MatMul").fixes[0].apply.contains("(N,)"));
}

#[test]
fn a_failure_after_training_has_ended_is_the_save() {
    let ended = losses(&[2.0, 1.5], "1e-05")
        + "{'train_runtime': 601.9}\nRuntimeError: CUDA out of memory. Tried to allocate 270.00 MiB";
    let saving = finding(&ended);
    assert!(saving.cause == Cause::CheckpointLoad && saving.summary.starts_with("Saving"), "{saving:?}");
}

#[test]
fn a_leap_after_good_steps_is_one_long_sample() {
    let steps: String = (0..30).map(|step| format!("step {step} loss 1.0\n")).collect();
    let leap = |before: &str| finding(&crash(before).edit("allocate 512.00 MiB", "allocate 30.00 GiB"));
    assert_eq!(
        (leap(&steps).cause, leap(&steps).fixes[0].summary.as_str()),
        (Cause::InputSize, "Cap the size of one sample")
    );
    assert_ne!(leap("").fixes[0].summary, "Cap the size of one sample");
}

#[test]
fn a_shortage_of_ram_says_what_was_being_built() {
    let growing = finding(&case("cpu-runs/julia-dict"));
    assert!(growing.summary.contains("in `pair_up`"), "{}", growing.summary);
    assert_eq!(growing.fixes[0].summary, "Bound the collection that grows");
    assert_eq!(growing.location.unwrap().function, "pair_up");
    let in_a_package = finding(&case("julia/modelingtoolkit-torn-function"));
    assert!(in_a_package.location.is_none(), "{in_a_package:?}");
    let killed = finding("Building the neighbour index\nKilled\n");
    assert_eq!(killed.evidence[0].text, "Building the neighbour index");
    assert_eq!(finding(&case("host/tianshou-paging-file")).fixes[0].summary, "Enlarge the paging file");
}

#[test]
fn a_loss_that_learns_nothing_is_a_warning_and_a_healthy_one_is_not() {
    let stalled = finding(&losses(&[557.0, 70.0, 109.0, 144.0], "0.0"));
    assert_eq!((stalled.cause, stalled.severity), (Cause::Fp16Overflow, Severity::Warning));
    assert_eq!(finding(&losses(&[2.0, 1.9, 0.0, 0.0, 0.0], "1e-05")).cause, Cause::Fp16Overflow);
    let climbing = losses(&[8.0, 9.7, 133.0, 212.0, 256.0], "2e-05");
    assert_eq!(finding(&format!("python train.py --dtype float16\n{climbing}")).cause, Cause::Fp16Overflow);
    assert_eq!(finding(&format!("python train.py --dtype float32\n{climbing}")).cause, Cause::Divergence);
    let healthy = [
        losses(&[2.0, 2.1, 2.0, 1.9], "0.0"),
        losses(&[2.0, 0.01, 0.0, 0.0, 0.0], "1e-05"),
        losses(&[1.0, 1.0, 40.0], "1e-05"),
    ];
    assert_eq!(healthy.map(|log| oomdoc::diagnose(&log).findings.len()), [0; 3]);
}

#[test]
fn a_frameworks_fixed_word_for_nan_settles_nothing() {
    let before_any_step = finding(
        "INFO:tensorflow:Saving checkpoints for 0 into model.ckpt.\nERROR:tensorflow:Model diverged with loss = NaN.\n",
    );
    assert_eq!(before_any_step.cause, Cause::InvalidValues);
    let cuts_the_rate = |found| changes(found).non_empty().any(|change| change.parameter == "learning_rate");
    let climbing =
        finding(&format!("python train.py --dtype float32\n{}", losses(&[8.0, 9.7, 133.0, 212.0, 256.0], "2e-05")));
    assert_eq!([&climbing, &before_any_step].map(cuts_the_rate), [true, false]);
    assert!(
        finding("FloatingPointError: Predicted boxes or scores contain Inf/NaN. Training has diverged.")
            .question
            .is_some()
    );
}

#[test]
fn a_platform_is_explained() {
    let notes = |name: &str| finding(&case(name)).notes.iter().join(" ");
    assert!(notes("pytorch/meshgen-windows-8b").contains("spills into shared RAM"));
    assert!(notes("pytorch/fooocus-macbook-m2").contains("A Mac's GPU shares the RAM"));
    assert!(notes("pytorch/stableavatar-v100-sdpa").contains("fell back to the kernel"));
    assert!(finding(&crash("")).notes.is_empty());
}

#[test]
fn a_look_alike_says_what_it_usually_is() {
    let usually = |log: &str| oomdoc::diagnose(log).other_failure.unwrap().usually.unwrap_or_default();
    assert!(usually("OSError: [Errno 24] Too many open files").contains("ulimit -n"));
    assert!(usually("OSError: [Errno 28] No space left on device").contains("full disk"));
    assert!(usually(&case("none/nccl-timeout-tokenizing")).contains("One rank was slow"));
    assert_eq!(usually("KeyError: 'label'"), "");
}

#[test]
fn a_shape_that_may_be_an_activation_is_not_surely_a_layers_weights() {
    let found = tensorflow("65536,512", "dense/MatMul");
    assert_eq!((found.cause, found.confidence), (Cause::ModelSize, Confidence::Medium));
}

#[test]
fn only_physx_failing_to_launch_a_kernel_is_a_shortage() {
    let is_found =
        |who: &str| !oomdoc::diagnose(&format!("{who}: GPU step fail to launch kernel!!")).findings.is_empty();
    assert_eq!((is_found("PhysX error"), is_found("my_extension")), (true, false));
}

#[test]
fn work_in_the_jobs_own_module_is_not_blamed_on_importing_a_library() {
    let summary = |file: &str| {
        let frames = format!(
            "  File \"train.py\", line 1, in <module>\n    import data\n  File \"{file}\", line 9, in <module>\n    rows = load()\n"
        );
        finding(&format!("Traceback (most recent call last):\n{frames}MemoryError")).summary
    };
    assert!(summary("/venv/site-packages/data/__init__.py").contains("importing a library"));
    assert!(!summary("data.py").contains("importing a library"));
}

#[test]
fn nan_in_latents_is_surely_an_overflow_only_in_fp16() {
    let confidence =
        |start: &str| finding(&format!("{start}WARNING: NaN found in latents, replacing with zeros")).confidence;
    assert!(confidence("") < Confidence::High && confidence("mixed_precision: fp16\n") == Confidence::High);
}
