//! The order of keys in written YAML: `_x 9 10 B a2 a10 b`.

use super::Style;
use crate::{Str, Value, value::lossy};

pub(super) type Entry<'a> = (&'a Str, &'a Value);

/// A merge sort of our own, as the order has cycles on odd keys, and Rust's sort may then panic.
pub(super) fn sort(entries: &mut [Entry], style: Style) {
    let is_in_order = |pair: &[Entry]| !comes_before(pair[1].0, pair[0].0, style);
    if entries.windows(2).all(is_in_order) {
        return;
    }
    let middle = entries.len() / 2;
    let mut left = entries[..middle].to_vec();
    sort(&mut left, style);
    sort(&mut entries[middle..], style);
    let mut right = middle;
    let mut filled = 0;
    for entry in left {
        while right < entries.len() && comes_before(entries[right].0, entry.0, style) {
            entries[filled] = entries[right];
            filled += 1;
            right += 1;
        }
        entries[filled] = entry;
        filled += 1;
    }
}

fn comes_before(a: &[u8], b: &[u8], style: Style) -> bool {
    let mut shared = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let (Some(a_byte), Some(b_byte)) = (a.get(shared), b.get(shared)) else {
        return a.len() < b.len();
    };
    if a_byte.is_ascii_alphabetic() && b_byte.is_ascii_alphabetic() {
        return a_byte < b_byte;
    }
    // Go back to the start of the character in which they differ.
    while shared > 0 && a[shared] & 0xc0 == 0x80 {
        shared -= 1;
    }
    let is_letter = |rest: &[u8]| lossy(rest).starts_with(char::is_alphabetic);
    let (common, a_rest) = a.split_at(shared);
    let b_rest = &b[shared..];
    let digits_before = common.iter().rev().take_while(|byte| byte.is_ascii_digit());
    match (is_letter(a_rest), is_letter(b_rest)) {
        (true, true) => a_rest < b_rest,
        (false, false) => {
            // A zero that continues a number is no leading zero.
            let has_zero = *a_byte == b'0' || *b_byte == b'0';
            let continues = has_zero && digits_before.clone().any(|digit| *digit != b'0');
            (number(a_rest, continues), a_rest) < (number(b_rest, continues), b_rest)
        }
        (a_is_letter, _) if style == Style::Pretty && digits_before.count() > 0 => a_is_letter,
        (_, b_is_letter) => b_is_letter,
    }
}

/// The value of the leading digits, and how many they are.
fn number(text: &[u8], continues: bool) -> (i64, usize) {
    let mut value = i64::from(continues);
    let mut length = 0;
    for digit in text.iter().take_while(|byte| byte.is_ascii_digit()) {
        value = value.wrapping_mul(10).wrapping_add((digit - b'0').into());
        length += 1;
    }
    (value, length)
}
