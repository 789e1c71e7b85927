//! Each mistake with a budget gets an error that says what to write.

use rillgate::{Budget, BudgetBuilder, ConfigError, Limiter, MAX_RATES};

use crate::budget::{request, small, standing};

fn message<T>(result: Result<T, ConfigError>) -> String {
    result.err().expect("an error").to_string()
}

fn with_rates(count: usize) -> BudgetBuilder {
    (0..count).fold(Budget::builder(), |builder, name| builder.rate(&name.to_string(), "1/s"))
}

#[test]
fn a_budget_that_cannot_be_built_says_why() {
    let cases = [
        (with_rates(0), "a budget needs rates: name from 1 to 8"),
        (with_rates(MAX_RATES + 1), "a budget needs rates: name from 1 to 8"),
        (with_rates(1).concurrency(0), "concurrency is out of range: write 1 or more"),
        (
            with_rates(0).rate("tokens", Limiter::builder("1/s").store("shm://app")),
            r#""tokens" has a store: set it on the budget"#,
        ),
        (
            with_rates(1).rate("0", "2/s"),
            r#""0" is named twice: name it once, and stack its limits, as in "10/s; 500/minute""#,
        ),
    ];
    for (builder, expected) in cases {
        assert_eq!(message(builder.build()), expected);
    }
    assert!(message(with_rates(1).max_keys(0).build()).starts_with("max_keys is out of range"));
    assert!(with_rates(MAX_RATES).build().is_ok());
}

#[test]
fn a_bad_rate_gets_the_limiters_error_under_its_name() {
    for rate in [Limiter::builder("1,000/hour"), Limiter::builder("1/s").queue(3)] {
        let expected = format!(r#""tokens": {}"#, message(rate.clone().build()));
        assert_eq!(message(Budget::builder().rate("tokens", rate).build()), expected);
    }
}

#[test]
fn a_call_must_name_each_rate_once() {
    let (budget, _) = small();
    assert_eq!(
        message(budget.cost([("requests", 1)])),
        r#""tokens" has no cost: write one, or 0 if it is free"#
    );
    assert_eq!(
        message(budget.cost([("requests", 1), ("tokens", 1), ("tokens", 2)])),
        r#""tokens" has two costs: write one"#
    );
}

#[test]
fn an_unknown_name_is_answered_with_the_known_ones() {
    let (budget, _) = small();
    let messages = [
        message(budget.cost([("requests", 1), ("token", 1)])),
        message(budget.remaining("token")),
        message(budget.set_rate("token", "1/minute")),
        message(request(&budget, 1).try_acquire().unwrap().settle([("token", 1)])),
    ];
    let expected = r#"the budget has no rate named "token": write one of ["requests", "tokens"]"#;
    assert_eq!(messages, [expected; 4]);
}

#[test]
fn a_settlement_that_is_wrong_ends_the_call_and_corrects_nothing() {
    let (budget, _) = small();
    let grant = request(&budget, 500).try_acquire().unwrap();
    assert!(grant.settle([("tokens", 0), ("images", 0)]).is_err());
    assert_eq!(standing(&budget), (2, 500, 0));
}

#[test]
fn a_rate_that_cannot_be_set_changes_nothing() {
    let (budget, _) = small();
    let expected = message(Limiter::new("1000/minute").unwrap().set_rate("5/s"));
    assert_eq!(message(budget.set_rate("tokens", "5/s")), expected);
    assert_eq!(standing(&budget), (3, 1000, 0));
}
