//! Times and durations. The local zone is UTC, so a chart renders the same everywhere.

mod duration;
mod layout;
mod parse;

use std::rc::Rc;

use jiff::{SignedDuration, Span, Timestamp, Zoned, tz::TimeZone};
pub(crate) use parse::parse_time;

use super::signature::Parameter;
use crate::{Engine, Error, IntType, Object, Result, Value};

const RFC_3339: &str = "2006-01-02T15:04:05.999999999Z07:00";
const DAY: &str = "2006-01-02";
/// The first moment of the year 1, which is what Go gives for a time that it could not read.
const ZERO: Timestamp = Timestamp::constant(-62_135_596_800, 0);

functions! {
    "now"[engine]() => Time::utc(now(engine));
    "date"[engine](layout: Text, time: &Value) => format(engine, &layout, time, "UTC");
    "dateInZone" | "date_in_zone"[engine](layout: Text, time: &Value, zone: Text) =>
        format(engine, &layout, time, &zone);
    "htmlDate"[engine](time: &Value) => format(engine, DAY, time, "UTC");
    "htmlDateInZone"[engine](time: &Value, zone: Text) => format(engine, DAY, time, &zone);
    "unixEpoch"(time: Rc<Time>) => time.0.timestamp().as_second().to_string();

    "toDate"(layout: Text, text: Text) =>
        parse_time(&layout, &text).map_or_else(|| Time::utc(ZERO), Time::value);
    "mustToDate"(layout: Text, text: Text) => parse_time(&layout, &text)
        .map(Time::value)
        .ok_or_else(|| Error::new("the time does not fit the layout"))?;
    "dateModify" | "date_modify"(change: Text, time: Rc<Time>) =>
        time.add(duration::parse(&change).unwrap_or(0))?;
    "mustDateModify" | "must_date_modify"(change: Text, time: Rc<Time>) =>
        time.add(duration::parse(&change).ok_or_else(|| Error::new("invalid duration"))?)?;

    "ago"[engine](time: &Value) =>
        duration::show(duration::to_whole_seconds(between(moment(engine, time), now(engine))));
    "duration"(seconds: &Value) => duration::of_seconds(seconds);
    "durationRound"[engine](length: &Value) => duration::rounded(match length {
        Value::String(text) => duration::parse(&text.text()).unwrap_or(0),
        Value::Int(nanoseconds, IntType::Int64) => *nanoseconds,
        Value::Object(_) => between(moment(engine, length), now(engine)),
        _ => 0,
    });
}

pub(super) fn now(engine: &Engine) -> Timestamp {
    let now = Timestamp::UNIX_EPOCH.checked_add(engine.environment.now);
    now.unwrap_or(Timestamp::MAX)
}

/// A time, or seconds since 1970. Sprig takes anything else for the present.
fn moment(engine: &Engine, value: &Value) -> Timestamp {
    let given = match value {
        Value::Int(seconds, _) => Timestamp::from_second(*seconds).ok(),
        other => other.downcast::<Time>().map(|time| time.0.timestamp()),
    };
    given.unwrap_or_else(|| now(engine))
}

/// In nanoseconds, as far as they fit.
fn between(start: Timestamp, end: Timestamp) -> i64 {
    let nanoseconds = end.as_nanosecond() - start.as_nanosecond();
    nanoseconds.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

fn format(engine: &Engine, layout: &str, time: &Value, zone: &str) -> String {
    let zone = match zone {
        "UTC" | "Local" => TimeZone::UTC,
        name => TimeZone::get(name).unwrap_or(TimeZone::UTC),
    };
    layout::format(layout, &moment(engine, time).to_zoned(zone))
}

pub(crate) fn time_from_toml(text: &str) -> Option<Value> {
    let layouts = [RFC_3339, "2006-01-02T15:04:05", DAY, "15:04:05"];
    let time = layouts.iter().find_map(|layout| parse_time(layout, text));
    time.map(Time::value)
}

struct Time(Zoned);

impl Time {
    fn value(time: Zoned) -> Value {
        Value::object(Self(time))
    }

    fn utc(moment: Timestamp) -> Value {
        Self::value(moment.to_zoned(TimeZone::UTC))
    }

    fn add(&self, nanoseconds: i64) -> Result<Value> {
        let sum = self
            .0
            .timestamp()
            .checked_add(SignedDuration::from_nanos(nanoseconds));
        let sum = sum.map_err(|_| out_of_range())?;
        Ok(Self::value(sum.to_zoned(self.0.time_zone().clone())))
    }

    /// Days past the end of a month run on into the next.
    fn add_date(&self, years: i64, months: i64, days: i64) -> Option<Value> {
        let months = Span::new()
            .try_months(years.checked_mul(12)?.checked_add(months)?)
            .ok()?;
        let month = self.0.date().first_of_month().checked_add(months).ok()?;
        let days = Span::new()
            .try_days(days.checked_add(i64::from(self.0.day()) - 1)?)
            .ok()?;
        let time = month.checked_add(days).ok()?.to_datetime(self.0.time());
        time.to_zoned(self.0.time_zone().clone())
            .ok()
            .map(Self::value)
    }

    fn property(&self, method: &str) -> Option<Value> {
        let time = &self.0;
        let moment = time.timestamp();
        let named = |type_name, layout, number: i8| {
            let text = layout::format(layout, time);
            Value::object(Named {
                type_name,
                text,
                number: number.into(),
            })
        };
        Some(match method {
            "Year" => Value::int(time.year()),
            "Month" => named("time.Month", "January", time.month()),
            "Weekday" => named(
                "time.Weekday",
                "Monday",
                time.weekday().to_sunday_zero_offset(),
            ),
            "Day" => Value::int(time.day()),
            "YearDay" => Value::int(time.day_of_year()),
            "Hour" => Value::int(time.hour()),
            "Minute" => Value::int(time.minute()),
            "Second" => Value::int(time.second()),
            "Nanosecond" => Value::int(time.subsec_nanosecond()),
            "Unix" => moment.as_second().into(),
            "UnixMilli" => moment.as_millisecond().into(),
            "UnixMicro" => moment.as_microsecond().into(),
            "UnixNano" => (moment.as_nanosecond() as i64).into(),
            "UTC" | "Local" => Self::utc(moment),
            "IsZero" => (moment == ZERO).into(),
            _ => return None,
        })
    }

    fn compare(&self, method: &str, other: &Self) -> Option<Value> {
        let difference = between(other.0.timestamp(), self.0.timestamp());
        Some(match method {
            "Before" => (difference < 0).into(),
            "After" => (difference > 0).into(),
            "Equal" => (difference == 0).into(),
            "Compare" => Value::int(difference.signum()),
            "Sub" => Value::object(duration::Duration(difference)),
            _ => return None,
        })
    }
}

fn out_of_range() -> Error {
    Error::new("the time is out of range")
}

impl Object for Time {
    fn type_name(&self) -> &'static str {
        "time.Time"
    }

    fn call(&self, method: &str, arguments: &[Value]) -> Result<Option<Value>> {
        Ok(match (method, arguments) {
            (_, []) => self.property(method),
            ("Format", [Value::String(text)]) => Some(layout::format(&text.text(), &self.0).into()),
            (
                "AddDate",
                [
                    Value::Int(years, _),
                    Value::Int(months, _),
                    Value::Int(days, _),
                ],
            ) => Some(
                self.add_date(*years, *months, *days)
                    .ok_or_else(out_of_range)?,
            ),
            ("Add" | "Truncate", [length]) => {
                let Value::Int(length, _) = *length.plain() else {
                    return Ok(None);
                };
                let since_zero = self.0.timestamp().as_nanosecond() - ZERO.as_nanosecond();
                let excess = since_zero.rem_euclid(length.max(1).into()) as i64;
                Some(self.add(if method == "Add" { length } else { -excess })?)
            }
            (_, [other]) => other.downcast().and_then(|it| self.compare(method, &it)),
            _ => None,
        })
    }

    fn text(&self) -> Option<String> {
        Some(layout::format(
            "2006-01-02 15:04:05.999999999 -0700 MST",
            &self.0,
        ))
    }

    fn data(&self) -> Value {
        layout::format(RFC_3339, &self.0).into()
    }
}

impl Parameter<'_> for Rc<Time> {
    const WANTED: &'static str = "time.Time";

    fn read(value: &Value) -> Option<Self> {
        value.downcast()
    }
}

/// A number that prints as a name: a month or a weekday.
struct Named {
    type_name: &'static str,
    text: String,
    number: i64,
}

impl Object for Named {
    fn type_name(&self) -> &'static str {
        self.type_name
    }

    fn text(&self) -> Option<String> {
        Some(self.text.clone())
    }

    fn underlying(&self) -> Option<Value> {
        Some(Value::int(self.number))
    }
}
