//! `windrow_aggregate`: the host's own aggregates.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::{Array, ArrayRef, StructArray, UInt32Array, make_array};
use arrow_schema::{ArrowError, DataType, Fields};
use windrow::Aggregate;

use crate::arguments::{required, text};
use crate::arrow::import_schema;
use crate::host::{Context, HostError, Message, RawContext};
use crate::status::{Failure, Result};

/// `windrow_state`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct RawState([u64; 6]);

type Lift = unsafe extern "C" fn(*mut c_void, *const FFI_ArrowArray, *mut RawState) -> Message;
type Combine = unsafe extern "C" fn(*mut c_void, &RawState, &RawState, &mut RawState) -> Message;
type Finish = unsafe extern "C" fn(
    *mut c_void,
    *const Option<&RawState>,
    usize,
    *mut FFI_ArrowArray,
) -> Message;
type Destroy = unsafe extern "C" fn(*mut c_void, &mut RawState);

#[repr(C)]
pub struct RawAggregate<'a> {
    context: RawContext,
    name: *const c_char,
    arguments: Option<&'a FFI_ArrowSchema>,
    result: Option<&'a FFI_ArrowSchema>,
    lift: Option<Lift>,
    combine: Option<Combine>,
    finish: Option<Finish>,
    destroy: Option<Destroy>,
}

pub struct HostAggregate {
    context: Arc<Context>,
    name: String,
    arguments: Fields,
    result: DataType,
    lift: Lift,
    combine: Combine,
    finish: Finish,
    destroy: Option<Destroy>,
}

#[derive(Clone)]
pub enum State {
    /// That of no rows, which the host never has to make.
    Empty,
    Plain(RawState),
    /// The library copies states freely, and the host's is destroyed with the last copy.
    Owned(Arc<OwnedState>),
    /// A fold can't fail midway, so a failure spreads to each state that is made from this one.
    Failed(Arc<HostError>),
}

pub struct OwnedState {
    state: RawState,
    context: Arc<Context>,
    destroy: Destroy,
}

impl Drop for OwnedState {
    fn drop(&mut self) {
        // SAFETY: the host made the state, and this is its only owner.
        unsafe { (self.destroy)(self.context.pointer(), &mut self.state) };
    }
}

impl State {
    /// Nothing for no rows.
    #[inline]
    fn raw(&self) -> std::result::Result<Option<&RawState>, &Arc<HostError>> {
        match self {
            Self::Empty => Ok(None),
            Self::Plain(state) => Ok(Some(state)),
            Self::Owned(owned) => Ok(Some(&owned.state)),
            Self::Failed(error) => Err(error),
        }
    }
}

impl HostAggregate {
    /// # Safety
    ///
    /// The aggregate keeps to the header, and nothing else releases its context.
    pub unsafe fn new(raw: &RawAggregate) -> Result<Self> {
        // SAFETY: the caller promises it.
        let context = Arc::new(unsafe { Context::new(raw.context) });
        // SAFETY: the caller promises it.
        let name = unsafe { text(raw.name, "aggregate->name") }?.to_owned();
        let arguments = import_schema(Some(required(raw.arguments, "aggregate->arguments")?))?;
        let result = required(raw.result, "aggregate->result")?;
        if result.release().is_none() {
            return Err(Failure::of_argument("`aggregate->result` is released"));
        }
        Ok(Self {
            context,
            name,
            arguments: arguments.fields,
            result: DataType::try_from(result).map_err(Failure::of_argument)?,
            lift: required(raw.lift, "aggregate->lift")?,
            combine: required(raw.combine, "aggregate->combine")?,
            finish: required(raw.finish, "aggregate->finish")?,
            destroy: raw.destroy,
        })
    }

    #[inline]
    fn own(&self, state: RawState) -> State {
        match self.destroy {
            Some(destroy) => {
                State::Owned(Arc::new(OwnedState { state, context: self.context.clone(), destroy }))
            }
            None => State::Plain(state),
        }
    }

    /// These rows of the arguments, as a struct array. Consecutive ones aren't copied.
    fn block(&self, args: &[ArrayRef], rows: &[u32]) -> ArrowResult<FFI_ArrowArray> {
        let first = rows[0] as usize;
        let are_consecutive = rows[rows.len() - 1] as usize == first + rows.len() - 1;
        let columns = match are_consecutive {
            true => args.iter().map(|arg| arg.slice(first, rows.len())).collect(),
            false => {
                arrow_select::take::take_arrays(args, &UInt32Array::from(rows.to_vec()), None)?
            }
        };
        let block =
            StructArray::try_new_with_length(self.arguments.clone(), columns, None, rows.len())?;
        Ok(FFI_ArrowArray::new(&block.into_data()))
    }
}

type ArrowResult<T> = std::result::Result<T, ArrowError>;

impl Aggregate for HostAggregate {
    type State = State;

    fn name(&self) -> &str {
        &self.name
    }

    fn result_type(&self, args: &[DataType]) -> ArrowResult<DataType> {
        let wanted = || self.arguments.iter().map(|field| field.data_type());
        if wanted().eq(args) {
            return Ok(self.result.clone());
        }
        let wanted = Vec::from_iter(wanted().map(DataType::to_string)).join(", ");
        let given = Vec::from_iter(args.iter().map(DataType::to_string)).join(", ");
        Err(ArrowError::InvalidArgumentError(format!(
            "{} takes ({wanted}), not ({given})",
            self.name
        )))
    }

    fn identity(&self) -> State {
        State::Empty
    }

    fn lift(&self, args: &[ArrayRef], row: usize) -> State {
        let mut state = State::Empty;
        self.lift_rows(args, &[row as u32], std::slice::from_mut(&mut state));
        state
    }

    fn lift_rows(&self, args: &[ArrayRef], rows: &[u32], states: &mut [State]) {
        let block = match self.block(args, rows) {
            Ok(block) => block,
            Err(error) => {
                return states.fill(State::Failed(Arc::new(HostError::of_input("lift", error))));
            }
        };
        let mut lifted = vec![RawState::default(); rows.len()];
        // SAFETY: the caller of `new` promised the callback, and there is a state for each row.
        let outcome = unsafe {
            HostError::check(
                "lift",
                (self.lift)(self.context.pointer(), &block, lifted.as_mut_ptr()),
            )
        };
        match outcome {
            Ok(()) => states.iter_mut().zip(lifted).for_each(|(state, raw)| *state = self.own(raw)),
            Err(error) => states.fill(State::Failed(Arc::new(error))),
        }
    }

    #[inline]
    fn combine(&self, earlier: &State, later: &State) -> State {
        let (first, second) = match (earlier.raw(), later.raw()) {
            (Ok(Some(first)), Ok(Some(second))) => (first, second),
            (Err(_), _) | (_, Ok(None)) => return earlier.clone(),
            (Ok(None), _) | (_, Err(_)) => return later.clone(),
        };
        let mut both = RawState::default();
        // SAFETY: the caller of `new` promised the callback.
        let outcome = unsafe {
            HostError::check(
                "combine",
                (self.combine)(self.context.pointer(), first, second, &mut both),
            )
        };
        outcome.map_or_else(|error| State::Failed(Arc::new(error)), |()| self.own(both))
    }

    fn finish(&self, states: &[State]) -> ArrowResult<ArrayRef> {
        let external = |error| ArrowError::ExternalError(Box::new(error));
        let hosts =
            states.iter().map(|state| state.raw().map_err(|it| external(HostError::clone(it))));
        let hosts = hosts.collect::<ArrowResult<Vec<_>>>()?;
        let mut results = FFI_ArrowArray::empty();
        // SAFETY: the caller of `new` promised the callback.
        let outcome = unsafe {
            HostError::check(
                "finish",
                (self.finish)(
                    self.context.pointer(),
                    hosts.as_ptr(),
                    hosts.len(),
                    &raw mut results,
                ),
            )
        };
        outcome.map_err(external)?;
        if results.is_released() {
            return Err(ArrowError::CDataInterface(format!(
                "`finish` of {} gave no array",
                self.name
            )));
        }
        // SAFETY: the header asks for an array of the result's type.
        let results = unsafe { from_ffi_and_data_type(results, self.result.clone()) }?;
        results.validate()?;
        Ok(make_array(results))
    }
}
