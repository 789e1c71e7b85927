//! Keys, and the secret hash that stands for them.

use core::fmt::{self, Write};
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use arrayvec::ArrayString;
use rapidhash::v3::{RapidSecrets, rapidhash_v3_micro_inline};

/// What makes one limiter's hashes unlike any other's. Whoever cannot guess it cannot choose
/// keys that collide.
#[derive(Clone, Copy)]
pub struct Secret(RapidSecrets);

impl Secret {
    /// Derives the secret from a random number.
    pub const fn new(random: u64) -> Self {
        Self(RapidSecrets::seed(random))
    }

    /// Hashes a key. The result is the same on every build and processor.
    #[inline(always)]
    pub fn hash(&self, key: impl AsKey) -> Key {
        key.with_bytes(|bytes| Key(rapidhash_v3_micro_inline::<true, false>(bytes, &self.0)))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// A key's hash, which is all that a table ever learns of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub u64);

/// Spreads the bits of `x` upward. No two values give the same result.
#[inline]
pub(crate) const fn scramble(x: u64) -> u64 {
    x.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A value that can be a key.
///
/// A key is its bytes. Integers and addresses stand for their usual text, so `7`, `7u8` and
/// `"7"` are one key, as are an [`Ipv4Addr`], its IPv4-mapped [`Ipv6Addr`] and `"192.0.2.1"`.
pub trait AsKey {
    /// Calls `read` with the key's bytes.
    fn with_bytes<T>(&self, read: impl FnOnce(&[u8]) -> T) -> T;
}

/// Text and bytes are taken by reference, in any container.
impl<B: AsRef<[u8]> + ?Sized> AsKey for &B {
    #[inline(always)]
    fn with_bytes<T>(&self, read: impl FnOnce(&[u8]) -> T) -> T {
        read((*self).as_ref())
    }
}

macro_rules! integer_keys {
    ($($integer:ty)*) => {$(
        impl AsKey for $integer {
            #[inline]
            fn with_bytes<T>(&self, read: impl FnOnce(&[u8]) -> T) -> T {
                read(itoa::Buffer::new().format(*self).as_bytes())
            }
        }
    )*};
}

integer_keys!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

/// An octet's digits and a dot, first byte lowest, and how many bits they take.
#[inline(always)]
fn dotted(octet: u8) -> (u64, u32) {
    let octet = u32::from(octet);
    let (tens, hundreds) = (octet / 10, octet / 100);
    let digits = hundreds | (tens - 10 * hundreds) << 8 | (octet - 10 * tens) << 16;
    let unused = (digits | 1 << 16).trailing_zeros() & !7;
    (((digits | u32::from_le_bytes(*b"000.")) >> unused).into(), 32 - unused)
}

impl AsKey for Ipv4Addr {
    #[inline]
    fn with_bytes<T>(&self, read: impl FnOnce(&[u8]) -> T) -> T {
        // `Display`, or any loop over bytes, would take longer than the decision.
        let pair = |first, second| {
            let ((first, bits), (second, more)) = (dotted(first), dotted(second));
            (u128::from(first | second << bits), bits + more)
        };
        let [a, b, c, d] = self.octets();
        let ((front, bits), (back, more)) = (pair(a, b), pair(c, d));
        let text = (front | back << bits).to_le_bytes();
        read(text.get(..(bits + more) as usize / 8 - 1).unwrap_or_default())
    }
}

impl AsKey for Ipv6Addr {
    fn with_bytes<T>(&self, read: impl FnOnce(&[u8]) -> T) -> T {
        if let Some(mapped) = self.to_ipv4_mapped() {
            return mapped.with_bytes(read);
        }
        // The longest address is 39 bytes, so the write cannot fail.
        let mut text = ArrayString::<39>::new();
        let _ = write!(text, "{self}");
        read(text.as_bytes())
    }
}

impl AsKey for IpAddr {
    #[inline]
    fn with_bytes<T>(&self, read: impl FnOnce(&[u8]) -> T) -> T {
        match self {
            Self::V4(address) => address.with_bytes(read),
            Self::V6(address) => address.with_bytes(read),
        }
    }
}
