//! Reads a time by one of Go's layouts.

use jiff::{
    Span, Zoned,
    civil::DateTime,
    tz::{Offset, TimeZone},
};

use super::layout::{self, MONTHS, Piece, WEEKDAYS};

pub(crate) fn parse_time(layout: &str, text: &str) -> Option<Zoned> {
    let mut reader = Reader {
        rest: text,
        month: 1,
        day: 1,
        ..Reader::default()
    };
    let pieces = layout::pieces(layout);
    for (index, piece) in pieces.iter().enumerate() {
        match *piece {
            Piece::Literal(" ") if reader.rest.starts_with(' ') => {
                reader.rest = reader.rest.trim_start_matches(' ');
            }
            Piece::Literal(" ")
                if index > 0 && matches!(pieces[index - 1], Piece::Literal(" ")) => {}
            Piece::Literal(text) => reader.rest = reader.rest.strip_prefix(text)?,
            Piece::Fraction(written) => {
                let taken = reader.fraction();
                if written.ends_with('0') && taken != written.len() {
                    return None;
                }
            }
            Piece::Element(name) => {
                reader.element(name)?;
                // Seconds may have a fraction that the layout does not show.
                let is_shown = matches!(pieces.get(index + 1), Some(Piece::Fraction(_)));
                if matches!(name, "5" | "05") && !is_shown {
                    reader.fraction();
                }
            }
        }
    }
    reader.finish()
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    year: i16,
    month: i16,
    day: i16,
    day_of_year: Option<i16>,
    hour: i16,
    is_afternoon: Option<bool>,
    minute: i16,
    second: i16,
    nanosecond: i32,
    offset_seconds: i32,
}

impl Reader<'_> {
    fn number(&mut self, least_digits: usize, most_digits: usize) -> Option<i16> {
        let digits = self.rest.bytes().take(most_digits);
        let length = digits.take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.rest.split_at(length);
        self.rest = rest;
        digits.parse().ok().filter(|_| length >= least_digits)
    }

    /// Takes one of the names, or its first three letters, and gives its position.
    fn name(&mut self, names: &[&str], is_short: bool) -> Option<i16> {
        for (index, name) in names.iter().enumerate() {
            let name = if is_short { &name[..3] } else { name };
            if let Some((start, rest)) = self.rest.split_at_checked(name.len())
                && start.eq_ignore_ascii_case(name)
            {
                self.rest = rest;
                return Some(index as i16);
            }
        }
        None
    }

    /// Gives how many bytes it took.
    fn fraction(&mut self) -> usize {
        let Some(after) = self.rest.strip_prefix(['.', ',']) else {
            return 0;
        };
        let length = after.bytes().take_while(u8::is_ascii_digit).count();
        if length == 0 {
            return 0;
        }
        self.nanosecond = format!("{:0<9.9}", &after[..length]).parse().unwrap_or(0);
        self.rest = &after[length..];
        length + 1
    }

    fn element(&mut self, name: &str) -> Option<()> {
        if name.starts_with('_') {
            self.rest = self.rest.trim_start_matches(' ');
        }
        let least = if name.starts_with('0') { name.len() } else { 1 };
        match name {
            "January" | "Jan" => self.month = self.name(&MONTHS, name == "Jan")? + 1,
            "Monday" | "Mon" => drop(self.name(&WEEKDAYS, name == "Mon")?),
            "PM" | "pm" => self.is_afternoon = Some(self.name(&["AM", "PM"], false)? == 1),
            "2006" => self.year = self.number(4, 4)?,
            "06" => {
                let year = self.number(2, 2)?;
                self.year = year + if year >= 69 { 1900 } else { 2000 };
            }
            "1" | "01" => self.month = self.number(least, 2)?,
            "2" | "02" | "_2" => self.day = self.number(least, 2)?,
            "002" | "__2" => self.day_of_year = Some(self.number(least, 3)?),
            "15" => self.hour = self.number(1, 2)?,
            "3" | "03" => self.hour = self.number(least, 2).filter(|hour| *hour <= 12)?,
            "4" | "04" => self.minute = self.number(least, 2)?,
            "5" | "05" => self.second = self.number(least, 2)?,
            // An abbreviation tells no offset, as several zones may share it.
            "MST" => {
                let length = self.rest.bytes().take_while(u8::is_ascii_uppercase).count();
                self.rest = self
                    .rest
                    .get(length..)
                    .filter(|_| (3..=5).contains(&length))?;
            }
            _ => self.offset(name)?,
        }
        Some(())
    }

    fn offset(&mut self, name: &str) -> Option<()> {
        let (sign, rest) = self.rest.split_at_checked(1)?;
        self.rest = rest;
        let sign = match sign {
            "Z" if name.starts_with('Z') => return Some(()),
            "+" => 1,
            "-" => -1,
            _ => return None,
        };
        let parts = name.bytes().filter(u8::is_ascii_digit).count() / 2;
        for unit in [3600, 60, 1].into_iter().take(parts) {
            if unit < 3600 && name.contains(':') {
                self.rest = self.rest.strip_prefix(':')?;
            }
            self.offset_seconds += sign * unit * i32::from(self.number(2, 2)?);
        }
        Some(())
    }

    fn finish(self) -> Option<Zoned> {
        if !self.rest.is_empty() {
            return None;
        }
        let hour = match self.is_afternoon {
            Some(true) if self.hour < 12 => self.hour + 12,
            Some(false) if self.hour == 12 => 0,
            _ => self.hour,
        };
        // Each has two digits at most.
        let [month, day, hour, minute, second] =
            [self.month, self.day, hour, self.minute, self.second].map(|it| it as i8);
        let mut time =
            DateTime::new(self.year, month, day, hour, minute, second, self.nanosecond).ok()?;
        if let Some(day) = self.day_of_year {
            time = time
                .first_of_year()
                .checked_add(Span::new().days(day - 1))
                .ok()?;
        }
        let zone = match self.offset_seconds {
            0 => TimeZone::UTC,
            seconds => Offset::from_seconds(seconds).ok()?.to_time_zone(),
        };
        time.to_zoned(zone).ok()
    }
}
