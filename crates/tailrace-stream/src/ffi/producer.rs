//! The producing side of the async interface.

use std::ffi::{CString, c_int};
use std::future::poll_fn;
use std::pin::pin;
use std::ptr;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{Array, StructArray};
use arrow_schema::ArrowError;

use super::abi::{DEVICE_CPU, DeviceArray, EINVAL, EIO, ENOMEM, Producer, Task};
use super::batch::CheckedBatch;
use super::{AsyncHandler, lock};
use crate::RecordBatchStream;

/// Gives a stream to a consumer of the async interface. Spawn the future on any executor: it calls
/// the handler, and ends once it has dropped the stream and released the handler.
///
/// A batch is sent only when the consumer has requested it. The stream is polled one batch further,
/// so that its end or error needs no request. Errors go to the handler's `on_error`. A consumer that
/// cancels gets the end of the stream.
///
/// Dropping the future is safe: the consumer gets an error, and the handler is released.
pub fn export_async<S: RecordBatchStream>(
    stream: S,
    handler: AsyncHandler,
) -> impl Future<Output = ()> {
    // Made outside the future, so that a future dropped before its first poll still reports.
    let mut session = Session::new(handler);
    async move {
        let stop = session.send(stream).await;
        session.finish(stop);
    }
}

/// Why a stream is over.
enum Stop {
    Ended,
    Failed(ArrowError),
    /// A callback returned an error, after which only `release` may be called.
    Refused,
}

impl From<ArrowError> for Stop {
    fn from(error: ArrowError) -> Self {
        Self::Failed(error)
    }
}

/// What the consumer's `producer` pointer points to.
#[repr(C)]
struct Control {
    abi: Producer,
    demand: Mutex<Demand>,
}

// SAFETY: `abi` is never changed, and its pointers are null.
unsafe impl Send for Control {}
// SAFETY: as for `Send`.
unsafe impl Sync for Control {}

#[derive(Default)]
struct Demand {
    batches: u64,
    cancelled: bool,
    invalid_request: Option<i64>,
    waker: Option<Waker>,
}

/// What a task's `private_data` points to.
struct Parcel {
    batch: Mutex<Option<CheckedBatch>>,
    /// Arrow C++ calls `request` before it extracts each task, even after `release`.
    _control: Arc<Control>,
}

struct Session {
    // Declared first, so it is released while `control` is alive.
    handler: AsyncHandler,
    control: Arc<Control>,
    stop: Option<Stop>,
}

impl Session {
    fn new(handler: AsyncHandler) -> Self {
        let abi = Producer {
            device_type: DEVICE_CPU,
            request,
            cancel,
            additional_metadata: ptr::null(),
            private_data: ptr::null_mut(),
        };
        let control = Arc::new(Control {
            abi,
            demand: Mutex::default(),
        });
        // SAFETY: the handler is valid, and this field is the producer's to set.
        unsafe { (*handler.as_ptr()).producer = Arc::as_ptr(&control).cast_mut().cast() };
        Self {
            handler,
            control,
            stop: None,
        }
    }

    async fn send(&mut self, stream: impl RecordBatchStream) -> Stop {
        let schema = stream.schema();
        if let Err(stop) = self.send_schema(&schema) {
            return stop;
        }
        let mut stream = pin!(stream);
        let mut next = None;
        let mut step = |session: &mut Self, cx: &mut Context<'_>| -> Result<(), Stop> {
            if session.take_request(next.is_some(), cx)?
                && let Some(batch) = next.take()
            {
                session.send_batch(batch)?;
                // Yield between batches, so that a stream that is always ready shares its thread.
                cx.waker().wake_by_ref();
            } else if next.is_none()
                && let Poll::Ready(item) = stream.as_mut().poll_next(cx)
            {
                next = Some(CheckedBatch::new(item.ok_or(Stop::Ended)??, &schema)?);
                cx.waker().wake_by_ref();
            }
            Ok(())
        };
        poll_fn(move |cx| step(self, cx).err().map_or(Poll::Pending, Poll::Ready)).await
    }

    /// Dropping the session is what tells the consumer.
    fn finish(mut self, stop: Stop) {
        self.stop = Some(stop);
    }

    /// Uses up one request if `wanted` and there is one, and asks to be woken by the next change.
    fn take_request(&self, wanted: bool, cx: &Context<'_>) -> Result<bool, Stop> {
        let mut demand = lock(&self.control.demand);
        if let Some(count) = demand.invalid_request {
            let message = format!("the consumer requested {count} batches, which is not positive");
            return Err(ArrowError::CDataInterface(message).into());
        }
        if demand.cancelled {
            // Arrow C++ would wait for ever if the handler were only released.
            return Err(Stop::Ended);
        }
        demand.waker = Some(cx.waker().clone());
        let granted = wanted && demand.batches > 0;
        demand.batches -= u64::from(granted);
        Ok(granted)
    }

    fn send_schema(&self, schema: &arrow_schema::Schema) -> Result<(), Stop> {
        // The handler moves the schema out or releases it; if it does neither, it is dropped here.
        let mut schema = FFI_ArrowSchema::try_from(schema)?;
        let handler = self.handler.as_ptr();
        // SAFETY: the handler is valid, and this is its first callback.
        match unsafe { ((*handler).on_schema)(handler, &raw mut schema) } {
            0 => Ok(()),
            _ => Err(Stop::Refused),
        }
    }

    fn send_batch(&self, batch: CheckedBatch) -> Result<(), Stop> {
        let parcel = Arc::new(Parcel {
            batch: Mutex::new(Some(batch)),
            _control: Arc::clone(&self.control),
        });
        let shared = Arc::into_raw(Arc::clone(&parcel));
        let mut task = Task {
            extract_data,
            private_data: shared.cast_mut().cast(),
        };
        let handler = self.handler.as_ptr();
        // SAFETY: the handler is valid, has had the schema and has requested this task.
        if unsafe { ((*handler).on_next_task)(handler, &raw mut task, ptr::null()) } == 0 {
            return Ok(());
        }
        if lock(&parcel.batch).take().is_some() {
            // SAFETY: a refused task that was not extracted is still the producer's.
            drop(unsafe { Arc::from_raw(shared) });
        }
        Err(Stop::Refused)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        lock(&self.control.demand).waker = None;
        let handler = self.handler.as_ptr();
        let (code, message) = match self.stop.take() {
            Some(Stop::Refused) => return,
            Some(Stop::Ended) => {
                // SAFETY: the handler is valid, and a null task marks the end.
                unsafe { ((*handler).on_next_task)(handler, ptr::null_mut(), ptr::null()) };
                return;
            }
            Some(Stop::Failed(error @ ArrowError::IoError(..))) => (EIO, error.to_string()),
            Some(Stop::Failed(error @ ArrowError::MemoryError(_))) => (ENOMEM, error.to_string()),
            Some(Stop::Failed(error)) => (EINVAL, error.to_string()),
            None => (
                EIO,
                "the producer stopped before the end of the stream".into(),
            ),
        };
        let message = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
        // SAFETY: the handler is valid, and the message outlives the call.
        unsafe { ((*handler).on_error)(handler, code, message.as_ptr(), ptr::null()) };
    }
}

/// # Safety
///
/// `producer` must come from [`Session::new`], and the session or one of its tasks must be alive.
unsafe fn change_demand(producer: *mut Producer, change: impl FnOnce(&mut Demand)) {
    let control = producer.cast_const().cast::<Control>();
    // SAFETY: `abi` is the first field of a live `Control` in an `Arc`. The count is raised since
    // the change may end the session, on another thread, before this call returns.
    let control = unsafe {
        Arc::increment_strong_count(control);
        Arc::from_raw(control)
    };
    let waker = {
        let mut demand = lock(&control.demand);
        if !demand.cancelled {
            change(&mut demand);
        }
        demand.waker.take()
    };
    if let Some(waker) = waker {
        waker.wake();
    }
}

unsafe extern "C" fn request(producer: *mut Producer, count: i64) {
    let add = |demand: &mut Demand| match count {
        1.. => demand.batches = demand.batches.saturating_add(count.unsigned_abs()),
        _ => demand.invalid_request = Some(count),
    };
    // SAFETY: the consumer passes the producer that it was given.
    unsafe { change_demand(producer, add) }
}

unsafe extern "C" fn cancel(producer: *mut Producer) {
    // SAFETY: the consumer passes the producer that it was given.
    unsafe { change_demand(producer, |demand| demand.cancelled = true) }
}

/// A null `out` discards the batch.
unsafe extern "C" fn extract_data(task: *mut Task, out: *mut DeviceArray) -> c_int {
    // SAFETY: a task is extracted once, and owns one count of its parcel.
    let parcel = unsafe { Arc::from_raw((*task).private_data.cast_const().cast::<Parcel>()) };
    let Some(batch) = lock(&parcel.batch).take() else {
        return EINVAL;
    };
    if !out.is_null() {
        let array = FFI_ArrowArray::new(&StructArray::from(batch.into_inner()).into_data());
        // SAFETY: `out` is room for an array, which may be uninitialised.
        unsafe { out.write(DeviceArray::on_cpu(array)) };
    }
    0
}
