//! Go's layouts, which show how `Mon Jan 2 15:04:05 MST 2006` would be written.

use jiff::Zoned;

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] = [
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
];

/// Where one is the start of another, the longer comes first.
const ELEMENTS: [&str; 33] = [
    "January",
    "Jan",
    "Monday",
    "Mon",
    "MST",
    "2006",
    "002",
    "01",
    "02",
    "03",
    "04",
    "05",
    "06",
    "15",
    "1",
    "2",
    "__2",
    "_2",
    "3",
    "4",
    "5",
    "PM",
    "pm",
    "-070000",
    "-07:00:00",
    "-0700",
    "-07:00",
    "-07",
    "Z070000",
    "Z07:00:00",
    "Z0700",
    "Z07:00",
    "Z07",
];

#[derive(Clone, Copy)]
pub(super) enum Piece<'a> {
    /// As it is written in the layout.
    Element(&'a str),
    /// `.000` or `.999`, or the same with a comma.
    Fraction(&'a str),
    Literal(&'a str),
}

pub(super) fn pieces(mut layout: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some(first) = layout.chars().next() {
        let (piece, written) = if let Some(element) = element_at(layout) {
            (Piece::Element(element), element)
        } else if let Some(fraction) = fraction_at(layout) {
            (Piece::Fraction(fraction), fraction)
        } else {
            let literal = &layout[..first.len_utf8()];
            (Piece::Literal(literal), literal)
        };
        pieces.push(piece);
        layout = &layout[written.len()..];
    }
    pieces
}

fn element_at(layout: &str) -> Option<&'static str> {
    let element = ELEMENTS.into_iter().find(|it| layout.starts_with(it))?;
    let continues_word = layout[element.len()..].starts_with(|it: char| it.is_ascii_lowercase());
    let is_literal = match element {
        "Jan" | "Mon" => continues_word,
        "_2" => layout.starts_with("_2006"),
        _ => false,
    };
    (!is_literal).then_some(element)
}

fn fraction_at(layout: &str) -> Option<&str> {
    let digits = layout.strip_prefix(['.', ','])?;
    let digit = digits.chars().next().filter(|it| matches!(it, '0' | '9'))?;
    let after = digits.trim_start_matches(digit);
    let is_whole = !after.starts_with(|it: char| it.is_ascii_digit());
    is_whole.then(|| &layout[..layout.len() - after.len()])
}

pub(super) fn format(layout: &str, time: &Zoned) -> String {
    let mut out = String::new();
    for piece in pieces(layout) {
        match piece {
            Piece::Literal(text) => out.push_str(text),
            Piece::Element(name) => out.push_str(&element(name, time)),
            Piece::Fraction(written) => {
                let mut text = format!("{}{:09}", &written[..1], time.subsec_nanosecond());
                text.truncate(written.len());
                if written.ends_with('9') {
                    text = text
                        .trim_end_matches('0')
                        .trim_end_matches(['.', ','])
                        .into();
                }
                out.push_str(&text);
            }
        }
    }
    out
}

fn element(name: &str, time: &Zoned) -> String {
    let month = MONTHS[time.month() as usize - 1];
    let weekday = WEEKDAYS[time.weekday().to_sunday_zero_offset() as usize];
    let number: i16 = match name {
        "January" => return month.into(),
        "Jan" => return month[..3].into(),
        "Monday" => return weekday.into(),
        "Mon" => return weekday[..3].into(),
        "PM" => return if time.hour() < 12 { "AM" } else { "PM" }.into(),
        "pm" => return if time.hour() < 12 { "am" } else { "pm" }.into(),
        "MST" => return zone_name(time),
        "2006" => time.year(),
        "06" => time.year() % 100,
        "1" | "01" => time.month().into(),
        "2" | "02" | "_2" => time.day().into(),
        "002" | "__2" => time.day_of_year(),
        "15" => time.hour().into(),
        "3" | "03" => ((time.hour() + 11) % 12 + 1).into(),
        "4" | "04" => time.minute().into(),
        "5" | "05" => time.second().into(),
        _ => return offset(name, time.offset().seconds()),
    };
    if name.starts_with('_') {
        return format!("{number:0$}", name.len());
    }
    format!("{number:00$}", name.len())
}

fn zone_name(time: &Zoned) -> String {
    let zone = time.time_zone();
    if zone.iana_name().is_none() {
        return offset("-0700", time.offset().seconds());
    }
    zone.to_offset_info(time.timestamp()).abbreviation().into()
}

fn offset(name: &str, seconds: i32) -> String {
    if seconds == 0 && name.starts_with('Z') {
        return "Z".into();
    }
    let sign = if seconds < 0 { '-' } else { '+' };
    let size = seconds.abs();
    let mut text = format!(
        "{sign}{:02}:{:02}:{:02}",
        size / 3600,
        size / 60 % 60,
        size % 60
    );
    if !name.contains(':') {
        text = text.replace(':', "");
    }
    text.truncate(name.len());
    text
}
