//! Shares the server's threads fairly between groups of routes.
//!
//! tokio runs ready tasks in order, so behind 200 busy requests a probe would wait for all of them, again and again.
//! A throttled request needs one of its group's few permits for each poll, and queues for it in FIFO order. So the run
//! queue holds only a few busy tasks of each group, and a route that is not throttled waits only for those.
//!
//! A semaphore that is held for a whole request is not enough: docs/performance.md has the figures.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker, ready},
    time::{Duration, Instant},
};

use axum::{
    body::Body,
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use bytes::Bytes;
use futures::task::AtomicWaker;
use hyper::body::{Frame, SizeHint};
use tokio::sync::Semaphore;
use tokio_util::sync::PollSemaphore;

/// How long a request may run before the runtime must look at its sockets again.
const TIME_SLICE: Duration = Duration::from_millis(1);

/// One permit for each thread, so that one group alone can still use all of them.
pub fn permits() -> Arc<Semaphore> {
    Arc::new(Semaphore::new(crate::runtime::thread_count()))
}

/// Throttles the handler and the response body. Put it outside the compression, which is most of a body's cost.
pub async fn throttle(
    State(permits): State<Arc<Semaphore>>,
    request: Request,
    next: Next,
) -> Response {
    let mut throttle = PollThrottle::new(permits);
    let mut handler = pin!(next.run(request));
    let response = poll_fn(|cx| throttle.poll(cx, |cx| handler.as_mut().poll(cx))).await;
    response.map(|body| Body::new(ThrottledBody { body, throttle }))
}

struct PollThrottle {
    permits: PollSemaphore,
    wakeup: Arc<Wakeup>,
    /// The time spent in polls since the last time slice ended.
    used: Duration,
}

/// Tells the wakeups of the throttled work from those of its connection, which need no permit.
struct Wakeup {
    is_due: AtomicBool,
    task: AtomicWaker,
}

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        self.is_due.store(true, Ordering::SeqCst);
        self.task.wake();
    }
}

impl PollThrottle {
    fn new(permits: Arc<Semaphore>) -> Self {
        let wakeup = Arc::new(Wakeup {
            is_due: AtomicBool::new(true),
            task: AtomicWaker::new(),
        });
        Self {
            permits: PollSemaphore::new(permits),
            wakeup,
            used: Duration::ZERO,
        }
    }

    fn poll<T>(
        &mut self,
        cx: &mut Context<'_>,
        work: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        self.wakeup.task.register(cx.waker());
        if !self.wakeup.is_due.load(Ordering::SeqCst) {
            return Poll::Pending;
        }
        let permit = ready!(self.permits.poll_acquire(cx));
        self.wakeup.is_due.store(false, Ordering::SeqCst);
        let began = Instant::now();
        let result = work(&mut Context::from_waker(&Waker::from(self.wakeup.clone())));
        self.wakeup
            .is_due
            .fetch_or(result.is_ready(), Ordering::SeqCst);
        self.used += began.elapsed();
        if self.used >= TIME_SLICE {
            self.used = Duration::ZERO;
            // A task that yields runs again only after the runtime has polled for I/O. This task cannot do the
            // yielding itself: hyper would not poll it again while its reader stalls, and the permit would be stuck.
            tokio::spawn(async move {
                tokio::task::yield_now().await;
                drop(permit);
            });
        }
        result
    }
}

struct ThrottledBody {
    body: Body,
    throttle: PollThrottle,
}

impl hyper::body::Body for ThrottledBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Self { body, throttle } = self.get_mut();
        throttle.poll(cx, |cx| Pin::new(body).poll_frame(cx))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[tokio::test]
    async fn other_work_waits_for_a_few_polls_however_many_requests_are_busy() {
        let permits = Arc::new(Semaphore::new(1));
        let polls = Arc::new(AtomicUsize::new(0));
        for _ in 0..200 {
            let mut throttle = PollThrottle::new(permits.clone());
            let polls = polls.clone();
            let busy = move |cx: &mut Context<'_>| {
                std::thread::sleep(TIME_SLICE);
                polls.fetch_add(1, Ordering::SeqCst);
                cx.waker().wake_by_ref();
                Poll::<()>::Pending
            };
            tokio::spawn(poll_fn(move |cx| throttle.poll(cx, &busy)));
        }
        for _ in 0..10 {
            let before = polls.load(Ordering::SeqCst);
            let polls = polls.clone();
            let waited = tokio::spawn(async move { polls.load(Ordering::SeqCst) - before })
                .await
                .unwrap();
            assert!(waited < 10, "{waited} polls came first");
        }
        while polls.load(Ordering::SeqCst) < 20 {
            tokio::task::yield_now().await;
        }
    }

    #[tokio::test]
    async fn work_that_waits_holds_no_permit_and_is_polled_only_when_it_is_woken() {
        let permits = Arc::new(Semaphore::new(1));
        let mut throttle = PollThrottle::new(permits.clone());
        let mut cx = Context::from_waker(Waker::noop());
        let mut waker = None;
        let wait = |cx: &mut Context<'_>| {
            waker = Some(cx.waker().clone());
            Poll::<()>::Pending
        };
        assert!(throttle.poll(&mut cx, wait).is_pending());
        drop(permits.acquire().await);
        assert!(throttle.poll(&mut cx, |_| Poll::Ready(())).is_pending());
        waker.unwrap().wake();
        assert!(throttle.poll(&mut cx, |_| Poll::Ready(())).is_ready());
    }
}
