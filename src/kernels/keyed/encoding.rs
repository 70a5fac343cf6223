//! The numbers of a saved state: little-endian, without padding, and so the same on every CPU.

use arrow_buffer::i256;

use crate::spec::{Error, Result};

/// Every `u64` is a count of rows. No stream reaches this one, and sums of such counts can't overflow.
const MAX_COUNT: u64 = 1 << 52;

/// The error for saved bytes that no state would have written.
pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::invalid_data(format!("the saved state is damaged: {cause}"))
}

#[derive(Default)]
pub struct Encoder(pub Vec<u8>);

impl Encoder {
    pub fn put(&mut self, value: &impl Persist) {
        value.save(self);
    }

    /// Writes their number, and then the bytes.
    pub fn put_bytes(&mut self, bytes: &[u8]) {
        self.put(&bytes.len());
        self.0.extend_from_slice(bytes);
    }
}

pub struct Decoder<'a>(pub &'a [u8]);

impl<'a> Decoder<'a> {
    pub fn get<T: Persist>(&mut self) -> Result<T> {
        T::load(self)
    }

    pub fn get_bytes(&mut self) -> Result<&'a [u8]> {
        let len = self.get()?;
        self.0.split_off(..len).ok_or_else(|| damaged("it ends too soon"))
    }

    /// A number of items that each take at least a byte, and so can be allocated without a check.
    pub fn get_len(&mut self) -> Result<usize> {
        let len = self.get()?;
        if len > self.0.len() { Err(damaged("it ends too soon")) } else { Ok(len) }
    }

    fn get_array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) =
            self.0.split_first_chunk().ok_or_else(|| damaged("it ends too soon"))?;
        self.0 = rest;
        Ok(*bytes)
    }
}

/// A part of the stored format. A change to an implementation needs a new version of that.
pub trait Persist: Sized {
    fn save(&self, out: &mut Encoder);
    fn load(input: &mut Decoder) -> Result<Self>;
}

/// Implements [`Persist`] for a struct, as its fields in the order in which they are listed here.
macro_rules! persist_fields {
    ([$($generics:tt)*] $name:ty { $($field:ident),* }) => {
        impl<$($generics)*> $crate::kernels::keyed::Persist for $name {
            fn save(&self, out: &mut $crate::kernels::keyed::Encoder) {
                $(out.put(&self.$field);)*
            }

            fn load(input: &mut $crate::kernels::keyed::Decoder) -> $crate::spec::Result<Self> {
                Ok(Self { $($field: input.get()?),* })
            }
        }
    };
}
pub(crate) use persist_fields;

macro_rules! persist_integers {
    ($($native:ty),*) => {$(
        impl Persist for $native {
            fn save(&self, out: &mut Encoder) {
                out.0.extend_from_slice(&self.to_le_bytes());
            }

            fn load(input: &mut Decoder) -> Result<Self> {
                input.get_array().map(Self::from_le_bytes)
            }
        }
    )*};
}
persist_integers!(u8, u32, i64, i128, i256);

impl Persist for u64 {
    fn save(&self, out: &mut Encoder) {
        out.put(&(*self as i64));
    }

    fn load(input: &mut Decoder) -> Result<Self> {
        let count = input.get::<i64>()? as u64;
        if count < MAX_COUNT { Ok(count) } else { Err(damaged("a count is too large")) }
    }
}

impl Persist for usize {
    fn save(&self, out: &mut Encoder) {
        out.put(&(*self as u64));
    }

    fn load(input: &mut Decoder) -> Result<Self> {
        input.get::<u64>()?.try_into().map_err(damaged)
    }
}

/// CPUs differ in the NaN that they compute, so all are written alike.
impl Persist for f64 {
    fn save(&self, out: &mut Encoder) {
        let bits = if self.is_nan() { 0x7ff8 << 48 } else { self.to_bits() };
        out.put(&(bits as i64));
    }

    fn load(input: &mut Decoder) -> Result<Self> {
        Ok(Self::from_bits(input.get::<i64>()? as u64))
    }
}

impl Persist for bool {
    fn save(&self, out: &mut Encoder) {
        out.put(&u8::from(*self));
    }

    fn load(input: &mut Decoder) -> Result<Self> {
        Ok(input.get::<u8>()? != 0)
    }
}

impl Persist for () {
    fn save(&self, _: &mut Encoder) {}

    fn load(_: &mut Decoder) -> Result<Self> {
        Ok(())
    }
}

impl<T: Persist> Persist for Option<T> {
    fn save(&self, out: &mut Encoder) {
        out.put(&self.is_some());
        self.iter().for_each(|value| out.put(value));
    }

    fn load(input: &mut Decoder) -> Result<Self> {
        input.get::<bool>()?.then(|| input.get()).transpose()
    }
}

impl<T: Persist, const N: usize> Persist for [T; N] {
    fn save(&self, out: &mut Encoder) {
        self.iter().for_each(|value| out.put(value));
    }

    fn load(input: &mut Decoder) -> Result<Self> {
        let values = [(); N].map(|()| input.get());
        if let Some(Err(error)) = values.iter().find(|value| value.is_err()) {
            return Err(error.clone());
        }
        Ok(values.map(|value| value.unwrap_or_else(|_| unreachable!("none is an error"))))
    }
}

/// Writes and reads the states of a fold. Unlike [`Persist`], it can be a user's, and can refuse.
pub trait Codec<S>: Send + Sync {
    fn save(&self, state: &S, out: &mut Encoder) -> Result<()>;
    fn load(&self, input: &mut Decoder) -> Result<S>;
}

/// The codec of every state that is [`Persist`].
pub struct FieldCodec;

impl<S: Persist> Codec<S> for FieldCodec {
    fn save(&self, state: &S, out: &mut Encoder) -> Result<()> {
        out.put(state);
        Ok(())
    }

    fn load(&self, input: &mut Decoder) -> Result<S> {
        input.get()
    }
}
