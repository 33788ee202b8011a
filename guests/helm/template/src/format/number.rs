//! Go's ways to spell a float.

/// `%e`. Without a precision, it has the fewest digits that read back as the same number.
pub(crate) fn scientific(number: f64, precision: Option<usize>) -> String {
    let (mantissa, exponent) = split(number, precision);
    format!("{mantissa}e{exponent:+03}")
}

fn split(number: f64, precision: Option<usize>) -> (String, i32) {
    let mut text = match precision {
        Some(precision) => format!("{number:.precision$e}"),
        None => format!("{number:e}"),
    };
    let at = text.find('e').unwrap_or(text.len());
    let exponent = text.get(at + 1..).and_then(|digits| digits.parse().ok());
    text.truncate(at);
    (text, exponent.unwrap_or(0))
}

/// `%g` and `%v`: a million is `1e+06`.
pub(crate) fn general(number: f64, precision: Option<usize>) -> String {
    if let Some(name) = name_of_non_finite(number) {
        return name.into();
    }
    let digits = precision.map(|precision| precision.max(1));
    let (mantissa, exponent) = split(number, digits.map(|digits| digits - 1));
    let mantissa = without_trailing_zeros(&mantissa);
    if exponent < -4 || i64::from(exponent) >= digits.unwrap_or(6) as i64 {
        return format!("{mantissa}e{exponent:+03}");
    }
    let Some(digits) = digits else {
        return number.to_string();
    };
    let decimals = (digits as i32 - 1 - exponent).max(0) as usize;
    without_trailing_zeros(&format!("{number:.decimals$}")).into()
}

fn without_trailing_zeros(text: &str) -> &str {
    if !text.contains('.') {
        return text;
    }
    text.trim_end_matches('0').trim_end_matches('.')
}

pub(crate) fn name_of_non_finite(number: f64) -> Option<&'static str> {
    match number {
        f64::INFINITY => Some("+Inf"),
        f64::NEG_INFINITY => Some("-Inf"),
        _ if number.is_nan() => Some("NaN"),
        _ => None,
    }
}

/// As JSON has it: a million is `1000000`.
pub(crate) fn for_json(number: f64) -> String {
    if number == 0.0 || (1e-6..1e21).contains(&number.abs()) {
        return number.to_string();
    }
    let (mantissa, exponent) = split(number, None);
    format!("{mantissa}e{exponent:+}")
}
