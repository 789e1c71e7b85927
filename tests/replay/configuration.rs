//! Rate texts and bad configurations.

use std::time::Duration;

use rillgate::{Algorithm, Limiter, ManualClock};
use rillgate_core::Rates;
use serde::Deserialize;

use crate::format::{self, Config, Time};
use crate::hosted;

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum Text {
    Valid { text: String, counts: String, periods: String },
    Invalid { text: String, error: String },
}

#[test]
fn valid_texts_give_their_counts_and_periods() {
    for line in format::lines("rates.jsonl") {
        let Text::Valid { text, counts, periods } = line.parse() else { continue };
        let period = |text: &str| Duration::from(Time::try_from(text.to_owned()).unwrap());
        let expected: Vec<_> =
            counts.split(' ').map(String::from).zip(periods.split(' ').map(period)).collect();

        let rates = Rates::parse(&text).unwrap_or_else(|error| panic!("{}: {error}", line.source));
        // Only a rate's text shows the fraction of its count.
        let count = |shown: String| shown.split('/').next().unwrap().to_owned();
        let found: Vec<_> = rates.iter().map(|it| (count(it.to_string()), it.period())).collect();

        assert_eq!(found, expected, "{}", line.source);
        let built = Limiter::builder(&text).algorithm(Algorithm::TokenBucket).build();
        assert!(built.is_ok(), "{}: {built:?}", line.source);
    }
}

#[test]
fn invalid_texts_are_quoted_with_what_to_write() {
    for line in format::lines("rates.jsonl") {
        let Text::Invalid { text, error } = line.parse() else { continue };
        let message = Limiter::new(&text).expect_err(&line.source).to_string();
        for fragment in [error, format!("\"{text}\"")] {
            assert!(message.contains(&fragment), "{}: {message}", line.source);
        }
    }
}

#[test]
fn bad_configurations_are_refused_with_their_reason() {
    for line in format::lines("bad_configurations.jsonl") {
        let config: Config = line.parse();
        let error = hosted::build(&config, &ManualClock::new()).expect_err(&line.source);
        assert!(error.to_string().contains(&config.error.unwrap()), "{}: {error}", line.source);
    }
}
