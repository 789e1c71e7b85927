//! Adaptive limits in front of a simulated service. Run with `--nocapture` to see the figures.

use std::time::Duration;

use rillgate::{AdaptiveBuilder, Method, Semaphore};

use crate::simulation::{Figures, Noise, Service, Simulation};

/// After each change, this many unloaded latencies are left out, and this many measured.
const SETTLING: u32 = 500;
const MEASURED: u32 = 1500;

/// Services of each size and kind, under `load` times what they can do.
fn services(sizes: &[usize], load: f64) -> impl Iterator<Item = Service> {
    [Noise::Constant, Noise::Exponential]
        .into_iter()
        .flat_map(move |noise| sizes.iter().map(move |&size| Service::new(size, noise, load)))
}

/// Runs the stages in turn, and gives the worst figures that each showed with any seed. A small
/// service is quick to simulate and more at the mercy of chance, so it gets more seeds.
fn worst<const N: usize>(builder: &AdaptiveBuilder, stages: [Service; N]) -> [Figures; N] {
    let run = |seed| {
        let mut simulation = Simulation::new(builder.clone(), seed);
        stages.map(|service| {
            simulation.run(service, SETTLING * service.work);
            simulation.run(service, MEASURED * service.work)
        })
    };
    let Service { workers, noise, .. } = stages[0];
    let runs = (1..40 / workers as u64).map(run);
    let worst = runs.fold(run(0), |a, b| std::array::from_fn(|stage| a[stage].worst(b[stage])));
    println!("{workers} workers, {noise:?}: {worst:.3?}");
    worst
}

#[track_caller]
fn assert_busy_and_quick<const N: usize>(builder: AdaptiveBuilder, stages: [Service; N]) {
    for (service, figures) in stages.into_iter().zip(worst(&builder, stages)) {
        assert!(figures.throughput >= 0.9 && figures.latency <= 2.0, "{service:?}: {figures:?}");
    }
}

#[test]
fn the_gradient_follows_a_capacity_that_halves_and_recovers() {
    for whole in services(&[4, 10, 50, 200], 3.0) {
        let halved = Service { workers: whole.workers / 2, ..whole };
        assert_busy_and_quick(Semaphore::adaptive(), [whole, halved, whole]);
    }
}

#[test]
fn the_gradient_learns_that_a_service_has_become_slower_and_then_faster() {
    for quick in services(&[4, 10, 50, 200], 3.0) {
        let slow = Service { work: 3 * quick.work, arrivals: quick.arrivals / 3.0, ..quick };
        assert_busy_and_quick(Semaphore::adaptive(), [quick, slow, quick]);
    }
}

#[test]
fn the_gradient_does_not_starve_a_service_that_is_only_a_little_slower() {
    for quick in services(&[10, 200], 1.5) {
        let slow = Service { work: 3 * quick.work / 2, ..quick };
        assert_busy_and_quick(Semaphore::adaptive(), [quick, slow]);
    }
}

/// It climbs back from a limit of one, where rounds are longest, so this takes more time.
#[test]
fn the_gradient_recovers_after_every_call_has_failed() {
    for working in services(&[10, 50], 3.0) {
        let failing = Service { deadline: Duration::ZERO, ..working };
        let stages = [working, failing, working, working];
        let [_, during, climbing, after] = worst(&Semaphore::adaptive(), stages);
        assert!(during.refused > 0.95, "{during:?}");
        assert!(climbing.throughput >= 0.75, "{climbing:?}");
        assert!(after.throughput >= 0.9 && after.latency <= 2.0, "{after:?}");
    }
}

#[test]
fn a_healthy_service_sees_next_to_no_refusals() {
    for method in [Method::Gradient, Method::Aimd] {
        for service in services(&[4, 10], 0.5).chain(services(&[50, 200], 0.8)) {
            let [figures] = worst(&Semaphore::adaptive().method(method), [service]);
            assert!(figures.refused < 0.001, "{method:?}, {service:?}: {figures:?}");
        }
    }
}

/// AIMD learns only from calls that are too late, so it hovers at the deadline and loses some.
#[test]
fn aimd_holds_latency_near_a_deadline_from_failures_or_from_slow_calls() {
    let aimd = Semaphore::adaptive().method(Method::Aimd);
    for workers in [10, 50, 200] {
        let patient = Service::new(workers, Noise::Constant, 3.0);
        let failing = Service { deadline: 2 * patient.work, ..patient };
        let timed = aimd.clone().slow_after(failing.deadline);
        for (builder, whole) in [(aimd.clone(), failing), (timed, patient)] {
            for figures in worst(&builder, [whole, Service { workers: workers / 2, ..whole }]) {
                assert!(figures.throughput >= 0.6, "{whole:?}: {figures:?}");
                assert!((1.8..=2.2).contains(&figures.latency), "{whole:?}: {figures:?}");
            }
        }
    }
}
