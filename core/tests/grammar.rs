//! Rate texts that nobody would write on purpose.

use std::time::Duration;

use fastrand::Rng;
use rillgate_core::{Algorithm, MAX_TEXT, Options, Policy, Rate, RateProblem, Rates};

const NUMBERS: &str = "0 1 7 100 0.5 .001 1_000 1e9 1e-18 1e19 1e99999999999 7.3 _ \
                       18446744073709551615 18446744073709551616 0.0000000000000000019 \
                       340282366920938463463374607431768211456";
const UNITS: &str = "ns us µs ms s S minute hours day week month years";
const OTHERS: &str = "/ / per PER r ; , | . - + e E ' \" \\ é İ ß ５ ٣ 🦀 \0 \u{feff} \u{2212}";

fn pick<'a>(random: &mut Rng, words: &'a str) -> &'a str {
    random.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
}

/// A text in the shape of a rate, with up to three pieces of junk put anywhere in it.
fn junk(random: &mut Rng) -> String {
    let multiple = if random.bool() { pick(random, NUMBERS) } else { "" };
    let mut text = [pick(random, NUMBERS), "/", multiple, pick(random, UNITS)].concat();
    for _ in 0..random.u8(..4) {
        let at = text.floor_char_boundary(random.usize(..=text.len()));
        match random.choice([NUMBERS, UNITS, OTHERS, OTHERS, ""]).unwrap() {
            "" if random.bool() => text.insert(at, ' '),
            "" => text.insert(at, random.char(..)),
            words => text.insert_str(at, pick(random, words)),
        }
    }
    text
}

fn assert_round_trips(rate: Rate) {
    let text = rate.to_string();
    let again = Rates::parse(&text).unwrap_or_else(|error| panic!("{error}"));
    let [again] = *again else { panic!("{text} is several rates") };
    assert_eq!((again.count(), again.period()), (rate.count(), rate.period()), "{text}");
    assert_eq!(again.to_string(), text);
}

#[test]
fn junk_is_a_rate_that_round_trips_or_an_error_with_advice() {
    let mut random = Rng::with_seed(1);
    let (mut read, mut refused) = (0, 0);
    for _ in 0..100_000 {
        let text = junk(&mut random);
        match Rates::parse(&text) {
            Ok(rates) => {
                read += 1;
                assert_round_trips(rates[0]);
                for algorithm in Algorithm::ALL {
                    let _ = Policy::new(rates[0], Options::of(algorithm));
                }
            }
            Err(error) => {
                refused += 1;
                let message = error.to_string();
                assert!(message.starts_with(&format!("rate {text:?}")), "{message}");
                assert!(message.contains("write") || message.contains("join"), "{message}");
            }
        }
    }
    assert!(read > 5000 && refused > 5000, "{read} were read and {refused} refused");
}

#[test]
fn any_rate_built_from_integers_round_trips() {
    let mut random = Rng::with_seed(2);
    for _ in 0..20_000 {
        let mut any = || random.u64(..) >> random.u32(..64);
        let (count, period) = (any(), any().max(1));
        let unit = random.choice([1, 1000, 1_000_000_000, 86_400_000_000_000]).unwrap();
        assert_round_trips(Rate::new(count, Duration::from_nanos(period.saturating_mul(unit))));
    }
}

#[test]
fn a_rate_is_shown_in_its_largest_whole_unit() {
    let shown = ["100/60s", ".50/s", "5/0.1s", "1/month", "2/90m", "1/1.5us"]
        .map(|text| Rates::parse(text).unwrap()[0].to_string());
    assert_eq!(
        shown,
        ["100/minute", "0.5/second", "5/100ms", "1/30days", "2/90minutes", "1/1500ns"]
    );
}

#[test]
fn an_overlong_text_is_refused_in_a_short_message() {
    assert!(Rates::parse(&format!("{:>MAX_TEXT$}", "1/s")).is_ok());
    let text = "€".repeat(MAX_TEXT);
    let error = Rates::parse(&text).unwrap_err();
    assert_eq!(error.problem, RateProblem::TooLong);
    assert!(error.to_string().len() < 200);
}

#[test]
fn an_algorithm_is_read_in_any_style() {
    for algorithm in Algorithm::ALL {
        assert_eq!(algorithm.to_string().parse(), Ok(algorithm));
    }
    for text in ["TokenBucket", "token-bucket", " TOKEN BUCKET "] {
        assert_eq!(text.parse(), Ok(Algorithm::TokenBucket));
    }
    assert!(["", "token", "token_buckets"].iter().all(|text| text.parse::<Algorithm>().is_err()));
}
