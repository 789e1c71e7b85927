//! Multiplication by a fraction, with no division and no float on the way to a decision.

/// The upper half of a product: `a` times the fraction `b / 2⁶⁴`.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
pub(crate) const fn upper(a: u64, b: u64) -> u64 {
    ((a as u128 * b as u128) >> 64) as u64
}

/// A positive factor, `mantissa / 2^shift`, right to one part in 2⁶³.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ratio {
    pub mantissa: u64,
    pub shift: i8,
}

/// Which way a [`Ratio`] errs when it cannot be exact.
#[derive(Clone, Copy)]
pub(crate) enum Round {
    /// Products that should be whole reach that whole number, and none falls just short.
    Up,
    Down,
}

impl Ratio {
    const ZERO: Self = Self { mantissa: 0, shift: 0 };

    /// `numerator / denominator × 2^scale`, both under 2¹²⁶. It is zero if either is, or if it is
    /// too small to bring any product up to one.
    pub const fn new(numerator: u128, denominator: u128, scale: i32, round: Round) -> Self {
        if numerator == 0 || denominator == 0 {
            return Self::ZERO;
        }
        // Line the two up so that the quotient is in [1, 2), then divide a bit at a time.
        let (above, below) = (numerator.leading_zeros() - 2, denominator.leading_zeros() - 2);
        let (mut rest, divisor) = (numerator << above, denominator << below);
        let mut shift = 63 - scale + above as i32 - below as i32;
        if rest < divisor {
            rest <<= 1;
            shift += 1;
        }
        let mut mantissa = 0u64;
        while mantissa >> 63 == 0 {
            mantissa <<= 1;
            if rest >= divisor {
                rest -= divisor;
                mantissa |= 1;
            }
            rest <<= 1;
        }
        if rest != 0 && matches!(round, Round::Up) {
            (mantissa, shift) = match mantissa.checked_add(1) {
                Some(raised) => (raised, shift),
                None => (1 << 63, shift - 1),
            };
        }
        if shift > i8::MAX as i32 { Self::ZERO } else { Self { mantissa, shift: shift as i8 } }
    }

    /// `⌊x × self⌋`, for a ratio under 2⁶⁴.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub const fn times(self, x: u64) -> u128 {
        (x as u128 * self.mantissa as u128).wrapping_shr(self.shift as u32)
    }

    /// `⌊x × self⌋`, for a ratio under one. It needs only the upper half of the product.
    #[inline]
    pub const fn shrinks(self, x: u64) -> u64 {
        upper(x, self.mantissa).wrapping_shr(self.shift as u32)
    }

    /// `⌊x × self⌋` for a ratio of any size, held to `most`.
    #[inline]
    pub const fn times_up_to(self, x: u64, most: u128) -> u128 {
        let product =
            if self.shift >= 0 { self.times(x) } else { (x as u128).saturating_mul(self.whole()) };
        if product < most { product } else { most }
    }

    /// The least `x` whose product reaches `target`, or `u64::MAX` if there is none.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn reach(self, target: u128) -> u64 {
        if target == 0 {
            return 0;
        }
        let (dividend, divisor) = match u32::try_from(self.shift) {
            Ok(shift) if shift > target.leading_zeros() => return u64::MAX,
            Ok(shift) => (target << shift, u128::from(self.mantissa)),
            Err(_) => (target, self.whole()),
        };
        let short = (dividend - 1).checked_div(divisor);
        short.and_then(|x| u64::try_from(x + 1).ok()).unwrap_or(u64::MAX)
    }

    /// The value of a ratio whose shift is negative.
    const fn whole(self) -> u128 {
        (self.mantissa as u128).wrapping_shl(self.shift.unsigned_abs() as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::{Ratio, Round};

    #[test]
    fn rounding_up_lands_on_whole_products_for_seventy_years() {
        let thirds = Ratio::new(1, 3, 0, Round::Up);
        for whole in [1, 1_000_003, 735_000_000_000_000_000] {
            assert_eq!(thirds.times(3 * whole), u128::from(whole));
            assert_eq!(thirds.times(3 * whole - 1), u128::from(whole) - 1);
            assert_eq!(thirds.reach(whole.into()), 3 * whole);
        }
    }

    #[test]
    fn a_ratio_above_two_to_the_64_multiplies_and_saturates() {
        let large = Ratio::new(5, 1, 80, Round::Down);
        assert_eq!(large.times_up_to(3, u128::MAX), 15 << 80);
        assert_eq!(large.times_up_to(u64::MAX, 1 << 92), 1 << 92);
        assert_eq!(large.reach((15 << 80) + 1), 4);
    }

    #[test]
    fn zero_reaches_nothing() {
        assert_eq!(Ratio::new(0, 7, 0, Round::Up).reach(1), u64::MAX);
    }
}
