//! Rates as people type them.
//!
//! ```text
//! rates  = rate { (";" | "," | "|") rate }
//! rate   = number [ "r" | "req" | "request" | "requests" ] ( "/" | "per" ) [ number ] unit
//! number = digits [ "." digits ] [ "e" [ "+" | "-" ] digits ]        "_" may group digits
//! ```
//!
//! Letter case and spacing are free.

use core::fmt;
use core::ops::Deref;

use arrayvec::ArrayVec;

use super::rate::{DECIMALS, ONE, Rate};
use crate::time::{DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND, YEAR};

/// The most limits that one text may stack.
pub const MAX_LIMITS: usize = 8;

/// The longest text that is read, in bytes.
pub const MAX_TEXT: usize = 1024;

const MONTH: u64 = 30 * DAY;

const UNITS: [(u64, &[&str]); 10] = [
    (1, &["ns", "nanosecond", "nanoseconds"]),
    (MICROSECOND, &["us", "\u{b5}s", "\u{3bc}s", "microsecond", "microseconds"]),
    (MILLISECOND, &["ms", "msec", "millis", "millisecond", "milliseconds"]),
    (SECOND, &["s", "sec", "secs", "second", "seconds"]),
    (MINUTE, &["m", "min", "mins", "minute", "minutes"]),
    (HOUR, &["h", "hr", "hrs", "hour", "hours"]),
    (DAY, &["d", "day", "days"]),
    (7 * DAY, &["w", "wk", "week", "weeks"]),
    (MONTH, &["mo", "month", "months"]),
    (YEAR, &["y", "yr", "year", "years"]),
];

/// The one or more rates in a text such as `100/minute; 5000/day`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rates(ArrayVec<Rate, MAX_LIMITS>);

impl Rates {
    /// Reads `text`. Whether a rate is in range is for [`Policy`](crate::Policy) to say.
    pub fn parse(text: &str) -> Result<Self, RateError<'_>> {
        let fail = |problem| RateError { text, problem };
        if text.len() > MAX_TEXT {
            return Err(fail(RateProblem::TooLong));
        }
        let mut rates = ArrayVec::new();
        let mut reader = Reader { rest: text };
        loop {
            while reader.symbol(&[';', ',', '|']) {}
            if reader.rest.is_empty() {
                break;
            }
            let rate = reader.rate().map_err(fail)?;
            rates.try_push(rate).map_err(|_| fail(RateProblem::TooMany))?;
            if !reader.symbol(&[';', ',', '|']) && !reader.rest.is_empty() {
                return Err(fail(RateProblem::Leftover(reader.rest)));
            }
        }
        if rates.is_empty() { Err(fail(RateProblem::Empty)) } else { Ok(Self(rates)) }
    }
}

impl Deref for Rates {
    type Target = [Rate];

    fn deref(&self) -> &[Rate] {
        &self.0
    }
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn rate(&mut self) -> Result<Rate, RateProblem<'a>> {
        let count = self.number()?.ok_or(RateProblem::NoCount)?;
        let mut word = self.word();
        if is_any(word, &["r", "req", "reqs", "request", "requests"]) {
            word = self.word();
        }
        let (multiple, unit) = match word.split_at_checked("per".len()) {
            Some((per, unit)) if is_any(per, &["per"]) && !unit.is_empty() => (None, unit),
            _ if is_any(word, &["per"]) || word.is_empty() && self.symbol(&['/']) => {
                (self.number()?, self.word())
            }
            _ if word.is_empty() => return Err(RateProblem::NoPeriod),
            _ => return Err(RateProblem::AfterCount(word)),
        };
        let Some((length, _)) = UNITS.into_iter().find(|(_, names)| is_any(unit, names)) else {
            return Err(if unit.is_empty() {
                RateProblem::NoUnit
            } else {
                RateProblem::Unit(unit)
            });
        };
        let exact = multiple.unwrap_or(ONE).checked_mul(length.into());
        let rounded = exact.map(|exact| exact.saturating_add(ONE / 2) / ONE);
        match rounded.and_then(|period| u64::try_from(period).ok()) {
            None => Err(RateProblem::OutOfRange),
            Some(0) => Err(RateProblem::ZeroPeriod),
            Some(period) => Ok(Rate { count, period, calendar: length >= MONTH }),
        }
    }

    /// A decimal number in units of 10⁻¹⁸, if one comes next.
    fn number(&mut self) -> Result<Option<u128>, RateProblem<'a>> {
        if self.symbol(&['-', '\u{2212}']) {
            return Err(RateProblem::Negative);
        }
        let whole = self.digits();
        let fraction = if self.take(&['.']) { self.digits() } else { "" };
        if values(whole).chain(values(fraction)).next().is_none() {
            return Ok(None);
        }
        let exponent = self.exponent();
        let ahead = self.rest.strip_prefix([',', '.', '\'']).unwrap_or(self.rest.trim_start());
        if ahead.starts_with(|c: char| c.is_ascii_digit()) {
            return Err(RateProblem::Grouping);
        }
        let mut place = DECIMALS as i32 + exponent + values(whole).count() as i32;
        let (mut number, mut is_zero) = (0u128, true);
        for digit in values(whole).chain(values(fraction)) {
            place -= 1;
            is_zero &= digit == 0;
            if let (Ok(place), 1..) = (u32::try_from(place), digit) {
                let value = 10u128.saturating_pow(place).saturating_mul(digit.into());
                number = number.saturating_add(value);
            }
        }
        if number / ONE > u64::MAX.into() || number == 0 && !is_zero {
            return Err(RateProblem::OutOfRange);
        }
        Ok(Some(number))
    }

    /// The power of ten after a number, as programs print it: `1e6`, `1e-05`.
    fn exponent(&mut self) -> i32 {
        let mut ahead = Reader { rest: self.rest };
        if !ahead.take(&['e', 'E']) {
            return 0;
        }
        let sign = if !ahead.take(&['+']) && ahead.take(&['-']) { -1 } else { 1 };
        let digits = ahead.digits();
        if !digits.is_empty() {
            self.rest = ahead.rest;
        }
        sign * values(digits).fold(0, |sum, digit| (sum * 10 + digit as i32).min(9999))
    }

    fn digits(&mut self) -> &'a str {
        self.take_while(|c| c.is_ascii_digit() || c == '_')
    }

    fn word(&mut self) -> &'a str {
        self.skip_space();
        self.take_while(char::is_alphabetic)
    }

    fn symbol(&mut self, any: &[char]) -> bool {
        self.skip_space();
        self.take(any)
    }

    /// Skips white space, and the invisible marks that come with pasted text.
    fn skip_space(&mut self) {
        self.take_while(|c| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'));
    }

    fn take(&mut self, any: &[char]) -> bool {
        self.rest.strip_prefix(any).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let split = self.rest.find(|c| !wanted(c)).and_then(|end| self.rest.split_at_checked(end));
        let taken;
        (taken, self.rest) = split.unwrap_or((self.rest, ""));
        taken
    }
}

fn values(digits: &str) -> impl Iterator<Item = u32> {
    digits.chars().filter_map(|c| c.to_digit(10))
}

fn is_any(word: &str, names: &[&str]) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(word))
}

/// A text that is not a rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RateError<'a> {
    /// The whole text.
    pub text: &'a str,
    /// What is wrong with it.
    pub problem: RateProblem<'a>,
}

/// What is wrong with a rate's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RateProblem<'a> {
    /// There is no rate at all.
    Empty,
    /// The text is longer than [`MAX_TEXT`].
    TooLong,
    /// There are more rates than [`MAX_LIMITS`].
    TooMany,
    /// A rate does not start with a number.
    NoCount,
    /// A number has a minus sign.
    Negative,
    /// A number is split by a comma, a space or a second point.
    Grouping,
    /// A number is too large or too small to hold.
    OutOfRange,
    /// This word stands between the count and its `/`.
    AfterCount(&'a str),
    /// A count has no period.
    NoPeriod,
    /// A period has no unit.
    NoUnit,
    /// This word is no unit of time.
    Unit(&'a str),
    /// A period is zero.
    ZeroPeriod,
    /// This text follows a complete rate.
    Leftover(&'a str),
}

impl fmt::Display for RateError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use RateProblem::*;
        const EXAMPLE: &str = r#"write a count and a period, such as "100/s" or "5 per minute""#;
        const NAMES: &str = "write ms, s, minute, hour, day, week, month or year";
        let shown = if self.problem == TooLong { 40 } else { MAX_TEXT };
        let text = self.text.get(..self.text.floor_char_boundary(shown)).unwrap_or_default();
        write!(f, "rate {text:?}")?;
        match self.problem {
            Empty => write!(f, " is empty: {EXAMPLE}"),
            TooLong => write!(f, "… is longer than {MAX_TEXT} bytes: {EXAMPLE}"),
            TooMany => write!(f, " stacks too many limits: write {MAX_LIMITS} at most"),
            NoCount => write!(f, " has no count: {EXAMPLE}"),
            Negative => write!(f, r#" is negative: write "0/s" to refuse everything"#),
            Grouping => f.write_str(
                " has a number split by a comma, point or space: write 1000 or 1_000 for a \
                 thousand, and 0.5 for a half",
            ),
            OutOfRange => f.write_str(
                " has a number that is out of range: write a rate from 1/year to 10_000_000_000/s",
            ),
            AfterCount(word) => write!(f, " has {word:?} after its count: {EXAMPLE}"),
            NoPeriod => write!(f, " has a count with no period: {EXAMPLE}"),
            NoUnit => write!(f, " has a period with no unit: {NAMES}"),
            Unit(word) => write!(f, " has an unknown unit {word:?}: {NAMES}"),
            ZeroPeriod => write!(f, " has a period of zero: {EXAMPLE}"),
            Leftover(rest) => write!(
                f,
                r#" has {rest:?} after a complete rate: join limits with ";", as in "10/s; 100/minute""#
            ),
        }
    }
}

impl core::error::Error for RateError<'_> {}
