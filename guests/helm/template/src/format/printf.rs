//! Go's `printf`, with the complaints that it prints in place of failing, such as `%!d(string=a)`.

use super::{number, print, put};
use crate::{
    IntType, Map, Object, Result, Value,
    limits::{DATA_DEPTH, TEXT_SIZE},
    value::lossy,
};

/// Go takes no larger width.
const WIDEST: usize = 1_000_000;
/// No float has more decimals, and Rust refuses a far larger precision.
const MOST_DECIMALS: usize = 1100;

pub(crate) fn printf(format: &[u8], arguments: &[&Value]) -> Result<Vec<u8>> {
    let mut scan = Scan {
        rest: format,
        arguments,
        next: 0,
        has_indexes: false,
        out: Vec::with_capacity(format.len() + 32),
    };
    while let Some(at) = scan.rest.iter().position(|byte| *byte == b'%') {
        scan.out.extend_from_slice(&scan.rest[..at]);
        scan.rest = &scan.rest[at + 1..];
        scan.directive()?;
    }
    let mut out = scan.out;
    out.extend_from_slice(scan.rest);
    if !scan.has_indexes && scan.next < arguments.len() {
        for (index, extra) in arguments[scan.next..].iter().enumerate() {
            out.extend(if index == 0 { "%!(EXTRA " } else { ", " }.bytes());
            Directive::plain('v').write_with_type(&mut out, extra)?;
        }
        out.push(b')');
    }
    Ok(out)
}

struct Scan<'a> {
    rest: &'a [u8],
    arguments: &'a [&'a Value],
    next: usize,
    has_indexes: bool,
    out: Vec<u8>,
}

impl Scan<'_> {
    fn take(&mut self, byte: u8) -> bool {
        let is_next = self.rest.first() == Some(&byte);
        self.rest = &self.rest[usize::from(is_next)..];
        is_next
    }

    fn digits(&mut self) -> Option<usize> {
        let length = self.rest.iter().take_while(|b| b.is_ascii_digit()).count();
        if length == 0 {
            return None;
        }
        let (digits, rest) = self.rest.split_at(length);
        self.rest = rest;
        Some(lossy(digits).parse().unwrap_or(WIDEST).min(WIDEST))
    }

    /// Takes `[n]`, which picks the next argument. Says whether all is well.
    fn index(&mut self) -> bool {
        if !self.take(b'[') {
            return true;
        }
        self.has_indexes = true;
        match (self.digits(), self.take(b']')) {
            (Some(index), true) if (1..=self.arguments.len()).contains(&index) => {
                self.next = index - 1;
                true
            }
            _ => false,
        }
    }

    /// A width or precision: digits, or `*` for the next argument.
    fn amount(&mut self, complaint: &str) -> Option<i64> {
        if !self.take(b'*') {
            return self.digits().map(|amount| amount as i64);
        }
        let argument = self.arguments.get(self.next);
        self.next += usize::from(argument.is_some());
        match argument {
            Some(Value::Int(amount, _)) if amount.unsigned_abs() <= WIDEST as u64 => Some(*amount),
            _ => {
                self.out.extend(complaint.bytes());
                None
            }
        }
    }

    fn directive(&mut self) -> Result<()> {
        let mut directive = Directive::plain('v');
        while let Some((flag, rest)) = self.rest.split_first() {
            match flag {
                b'+' => directive.plus = true,
                b'-' => directive.left = true,
                b'#' => directive.sharp = true,
                b' ' => directive.space = true,
                b'0' => directive.zero = true,
                _ => break,
            }
            self.rest = rest;
        }
        let mut has_good_index = self.index();
        if let Some(width) = self.amount("%!(BADWIDTH)") {
            directive.width = width.unsigned_abs() as usize;
            directive.left |= width < 0;
        }
        if self.rest.len() > 1 && self.take(b'.') {
            has_good_index &= self.index();
            let unless_given = (self.rest.first() != Some(&b'*')).then_some(0);
            let precision = self.amount("%!(BADPREC)").or(unless_given);
            directive.precision = precision.and_then(|it| usize::try_from(it).ok());
        }
        has_good_index &= self.index();
        let verb = match self.rest {
            [] => {
                self.out.extend(b"%!(NOVERB)");
                return Ok(());
            }
            [byte @ ..0x80, ..] => char::from(*byte),
            rest => lossy(&rest[..rest.len().min(4)])
                .chars()
                .next()
                .unwrap_or('?'),
        };
        self.rest = self.rest.get(verb.len_utf8()..).unwrap_or_default();
        directive.verb = verb;
        match self.arguments.get(self.next) {
            _ if verb == '%' => self.out.push(b'%'),
            _ if !has_good_index => put!(&mut self.out, "%!{verb}(BADINDEX)"),
            None => put!(&mut self.out, "%!{verb}(MISSING)"),
            Some(argument) => {
                self.next += 1;
                directive.write(&mut self.out, argument, 0)?;
            }
        }
        TEXT_SIZE.check(self.out.len())
    }
}

/// One `%` with its flags and verb.
#[derive(Clone, Copy, Default)]
pub(super) struct Directive {
    verb: char,
    plus: bool,
    left: bool,
    sharp: bool,
    space: bool,
    zero: bool,
    width: usize,
    precision: Option<usize>,
}

impl Directive {
    pub fn plain(verb: char) -> Self {
        Self {
            verb,
            ..Self::default()
        }
    }

    /// `%#v`, which prints Go source.
    fn is_source(&self) -> bool {
        self.sharp && self.verb == 'v'
    }

    pub fn write(&self, out: &mut Vec<u8>, value: &Value, depth: usize) -> Result<()> {
        DATA_DEPTH.check(depth)?;
        TEXT_SIZE.check(out.len())?;
        let fits = match (value, self.verb) {
            (_, 'T') => self.padded(out, value.type_name().as_bytes()),
            (Value::Nil, 'v') if depth == 0 => self.padded(out, b"<nil>"),
            (Value::Nil, _) if depth > 0 => {
                let name = if self.is_source() {
                    "interface {}(nil)"
                } else {
                    "<nil>"
                };
                out.extend(name.bytes());
                true
            }
            (Value::Bool(flag), 't' | 'v') => {
                self.padded(out, if *flag { b"true" } else { b"false" })
            }
            (Value::Int(number, kind), _) => self.integer(out, *number, *kind),
            (Value::Float(number), _) => self.float(out, *number),
            (Value::String(text), _) | (Value::Bytes(text), 's' | 'q' | 'x' | 'X') => {
                self.text(out, text)
            }
            (Value::List(_) | Value::Bytes(_), _) => return self.list(out, value, depth),
            (Value::Map(map), _) => return self.map(out, value.type_name(), map, depth),
            (Value::Object(object), _) => return self.object(out, object.as_ref(), depth),
            _ => false,
        };
        if !fits {
            put!(out, "%!{}(", self.verb);
            Self {
                verb: 'v',
                sharp: false,
                ..*self
            }
            .write_with_type(out, value)?;
            out.push(b')');
        }
        Ok(())
    }

    fn write_with_type(&self, out: &mut Vec<u8>, value: &Value) -> Result<()> {
        if value.is_nil() {
            out.extend(b"<nil>");
            return Ok(());
        }
        put!(out, "{}=", value.type_name());
        self.write(out, value, 0)
    }

    /// Like the other writers of scalars, this says whether the verb fits. Here it always does.
    fn padded(&self, out: &mut Vec<u8>, text: &[u8]) -> bool {
        if self.width == 0 {
            out.extend_from_slice(text);
            return true;
        }
        let missing = self.width.saturating_sub(lossy(text).chars().count());
        if !self.left {
            out.resize(out.len() + missing, if self.zero { b'0' } else { b' ' });
        }
        out.extend_from_slice(text);
        if self.left {
            out.resize(out.len() + missing, b' ');
        }
        true
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match self {
            _ if is_negative => "-",
            Self {
                plus: true, verb, ..
            } if *verb != 'v' => "+",
            Self { space: true, .. } => " ",
            _ => "",
        }
    }

    /// Zeros go between the sign and the digits, and spaces around both.
    fn number(&self, out: &mut Vec<u8>, lead: &str, digits: &str, least_digits: usize) -> bool {
        let zeros = "0".repeat(least_digits.saturating_sub(digits.len()));
        let spaced = Self {
            zero: false,
            ..*self
        };
        spaced.padded(out, [lead, &zeros, digits].concat().as_bytes())
    }

    fn digits_to_fill(&self, sign: &str) -> usize {
        if self.zero && !self.left {
            return self.width.saturating_sub(sign.len());
        }
        0
    }

    fn integer(&self, out: &mut Vec<u8>, number: i64, kind: IntType) -> bool {
        let size = number.unsigned_abs();
        let character = || {
            let code = u32::try_from(number).ok().and_then(char::from_u32);
            code.unwrap_or(char::REPLACEMENT_CHARACTER).to_string()
        };
        let is_unsigned = matches!(kind, IntType::Uint8 | IntType::Uint64);
        let (prefix, mut digits) = match self.verb {
            'v' if self.sharp && is_unsigned => ("0x", format!("{size:x}")),
            'd' | 'v' => ("", size.to_string()),
            'b' => ("0b", format!("{size:b}")),
            'o' => (if size == 0 { "" } else { "0" }, format!("{size:o}")),
            'O' => ("0o", format!("{size:o}")),
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            'c' => return self.padded(out, character().as_bytes()),
            'U' => return self.number(out, "U+", &format!("{number:X}"), 4),
            'q' => {
                let mut quoted = Vec::new();
                print::write_quoted(&mut quoted, character().as_bytes(), b'\'', self.plus);
                return self.padded(out, &quoted);
            }
            _ => return false,
        };
        if self.precision == Some(0) && size == 0 {
            digits.clear();
        }
        let sign = self.sign(number < 0);
        let least_digits = self.precision.unwrap_or(self.digits_to_fill(sign));
        let prefix = if self.sharp || self.verb == 'O' {
            prefix
        } else {
            ""
        };
        self.number(out, &[sign, prefix].concat(), &digits, least_digits)
    }

    fn float(&self, out: &mut Vec<u8>, value: f64) -> bool {
        let size = value.abs();
        let precision = self.precision.map(|it| it.min(MOST_DECIMALS));
        let mut digits = match self.verb {
            'v' | 'g' | 'G' => number::general(size, precision),
            'e' | 'E' => number::scientific(size, precision.or(Some(6))),
            'f' | 'F' => format!("{size:.*}", precision.unwrap_or(6)),
            _ => return false,
        };
        if let Some(name) = number::name_of_non_finite(value) {
            return self.number(out, "", name, 0);
        }
        if self.verb.is_ascii_uppercase() {
            digits.make_ascii_uppercase();
        }
        let sign = self.sign(value.is_sign_negative());
        self.number(out, sign, &digits, self.digits_to_fill(sign))
    }

    fn text(&self, out: &mut Vec<u8>, mut text: &[u8]) -> bool {
        let is_hex = matches!(self.verb, 'x' | 'X');
        if let Some(precision) = self.precision {
            let decoded = lossy(text);
            let characters = decoded.chars().take(precision).map(char::len_utf8);
            let length = if is_hex { precision } else { characters.sum() };
            text = &text[..length.min(text.len())];
        }
        let mut spelt = Vec::new();
        let is_odd = |byte: &u8| *byte == b'`' || (byte.is_ascii_control() && *byte != b'\t');
        match self.verb {
            's' => return self.padded(out, text),
            'v' if !self.sharp => return self.padded(out, text),
            'q' if self.sharp && !text.iter().any(is_odd) => spelt = [b"`", text, b"`"].concat(),
            'q' | 'v' => print::write_quoted(&mut spelt, text, b'"', self.plus),
            'x' | 'X' => {
                for (index, byte) in text.iter().enumerate() {
                    if self.space && index > 0 {
                        spelt.push(b' ');
                    }
                    if self.sharp && (self.space || index == 0) {
                        spelt.extend(b"0x");
                    }
                    put!(&mut spelt, "{byte:02x}");
                }
                if self.verb == 'X' {
                    spelt.make_ascii_uppercase();
                }
            }
            _ => return false,
        }
        self.padded(out, &spelt)
    }

    fn separate(&self, out: &mut Vec<u8>, index: usize) {
        if index > 0 {
            out.extend(if self.is_source() { ", " } else { " " }.bytes());
        }
    }

    fn list(&self, out: &mut Vec<u8>, list: &Value, depth: usize) -> Result<()> {
        if self.is_source() {
            put!(out, "{}{{", list.type_name());
        } else {
            out.push(b'[');
        }
        for (index, item) in list.items().unwrap_or_default().iter().enumerate() {
            self.separate(out, index);
            self.write(out, item, depth + 1)?;
        }
        out.push(if self.is_source() { b'}' } else { b']' });
        Ok(())
    }

    fn map(&self, out: &mut Vec<u8>, type_name: &str, map: &Map, depth: usize) -> Result<()> {
        if self.is_source() {
            put!(out, "{type_name}{{");
        } else {
            out.extend(b"map[");
        }
        for (index, (key, value)) in map.entries().iter().enumerate() {
            self.separate(out, index);
            self.write(out, &key.clone().into(), depth + 1)?;
            out.push(b':');
            self.write(out, value, depth + 1)?;
        }
        out.push(if self.is_source() { b'}' } else { b']' });
        Ok(())
    }

    fn object(&self, out: &mut Vec<u8>, object: &dyn Object, depth: usize) -> Result<()> {
        if let Some(text) = object.text()
            && self.text(out, text.as_bytes())
        {
            return Ok(());
        }
        if let Some(underlying) = object.underlying() {
            return self.write(out, &underlying, depth);
        }
        out.push(b'{');
        for (index, (name, value)) in object.fields().iter().enumerate() {
            self.separate(out, index);
            if self.plus || self.sharp {
                put!(out, "{name}:");
            }
            self.write(out, value, depth + 1)?;
        }
        out.push(b'}');
        Ok(())
    }
}
