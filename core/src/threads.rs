//! Shares work among threads.

use std::sync::Mutex;
use std::thread;

/// How many threads can run at once.
pub(crate) fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// Runs `work` on up to `count` threads, of which this is one. If the system refuses some, the
/// others must do their share.
pub(crate) fn run(count: usize, work: &(dyn Fn() + Sync)) {
    thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
        let others = Vec::from_iter((1..count).map_while(spawn));
        work();
        for other in others {
            other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    });
}

/// Does the jobs at once, and gives their results in their order.
pub(crate) fn map<J: Send, T: Send>(
    jobs: impl Iterator<Item = J>,
    work: impl Fn(J) -> T + Sync,
) -> Vec<T> {
    let mut slots = Vec::from_iter(jobs.map(|job| (Some(job), None)));
    let (count, waiting) = (slots.len(), Mutex::new(slots.iter_mut()));
    let next = || waiting.lock().ok()?.next();
    run(count, &|| {
        while let Some((job, result)) = next() {
            *result = job.take().map(&work);
        }
    });
    slots.into_iter().filter_map(|(_, result)| result).collect()
}
