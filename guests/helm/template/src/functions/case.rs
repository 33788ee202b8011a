//! Upper and lower case, and the ways to join words.

functions! {
    "upper"(text: Text) => text.chars().map(upper).collect::<String>();
    "lower"(text: Text) => text.chars().map(lower).collect::<String>();
    "swapcase"(text: Text) =>
        text.chars().map(|it| if it.is_uppercase() { lower(it) } else { upper(it) })
            .collect::<String>();
    "title"(text: Text) => change_initials(&text, ends_title_word, upper);
    "untitle"(text: Text) => change_initials(&text, char::is_whitespace, lower);
    "initials"(text: Text) =>
        text.split_whitespace().filter_map(|word| word.chars().next()).collect::<String>();
    "camelcase"(text: Text) => pascal_case(&text);
    "snakecase"(text: Text) => join_words(&text, '_');
    "kebabcase"(text: Text) => join_words(&text, '-');
}

/// Go maps one character to one, so `ß` stays.
fn upper(character: char) -> char {
    let mut mapped = character.to_uppercase();
    match (mapped.next(), mapped.next()) {
        (Some(only), None) => only,
        _ => character,
    }
}

fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

fn ends_title_word(character: char) -> bool {
    if character.is_ascii() {
        return !character.is_ascii_alphanumeric() && character != '_';
    }
    character.is_whitespace()
}

fn change_initials(text: &str, ends_word: fn(char) -> bool, change: fn(char) -> char) -> String {
    let mut out = String::with_capacity(text.len());
    let mut is_initial = true;
    for character in text.chars() {
        out.push(if is_initial {
            change(character)
        } else {
            character
        });
        is_initial = ends_word(character);
    }
    out
}

fn is_connector(character: char) -> bool {
    matches!(character, '-' | '_') || character.is_whitespace()
}

/// Drops one connector between two words, and lowers a word's run of leading capitals.
fn pascal_case(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut has_word = false;
    let mut is_initial = true;
    let mut is_in_capitals = false;
    for character in text.chars() {
        if is_connector(character) {
            is_initial = true;
            out.push(character);
        } else if is_initial {
            if has_word {
                out.pop();
            }
            has_word = true;
            is_initial = false;
            is_in_capitals = character.is_uppercase();
            out.push(upper(character));
        } else {
            is_in_capitals &= character.is_uppercase();
            out.push(if is_in_capitals {
                lower(character)
            } else {
                character
            });
        }
    }
    if !has_word {
        // Sprig repeats the last connector.
        out.extend(text.chars().last());
    }
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Connector,
    Punctuation,
    Capital,
    Small,
    Number,
    Other,
}

fn class(character: char) -> Class {
    match character {
        _ if is_connector(character) => Class::Connector,
        _ if character.is_ascii_punctuation() && !"$+<=>^`|~".contains(character) => {
            Class::Punctuation
        }
        _ if character.is_uppercase() => Class::Capital,
        '\u{3400}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}' => Class::Other,
        _ if character.is_alphabetic() => Class::Small,
        _ if character.is_numeric() => Class::Number,
        _ => Class::Other,
    }
}

/// Runs of one class. A capital takes the small letters after it: `HTTP`, `Server`, `2`.
fn pieces(text: &str) -> Vec<(Class, String)> {
    let mut pieces: Vec<(Class, String)> = Vec::new();
    let mut previous = None;
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let current = class(character);
        let precedes_small = characters.peek().map(|it| class(*it)) == Some(Class::Small);
        let continues = match (previous, current) {
            (Some(Class::Capital), Class::Small) => true,
            (Some(Class::Capital), Class::Capital) => !precedes_small,
            (Some(Class::Punctuation), Class::Connector) => !character.is_whitespace(),
            _ => previous == Some(current),
        };
        match pieces.last_mut() {
            Some((first, piece)) if continues => {
                piece.push(character);
                previous = Some(if *first == Class::Punctuation {
                    *first
                } else {
                    current
                });
            }
            _ => {
                pieces.push((current, character.into()));
                previous = Some(current);
            }
        }
    }
    pieces
}

/// A number joins the word before it (`bld4_floor`), unless small letters follow it (`http_2xx`).
fn join_words(text: &str, connector: char) -> String {
    let pieces = pieces(text);
    let is_word = |class| !matches!(class, Class::Connector | Class::Punctuation);
    let mut out = String::with_capacity(text.len());
    let mut follows_word = false;
    let mut is_led_by_number = false;
    for (index, (class, piece)) in pieces.iter().enumerate() {
        let precedes_small = matches!(pieces.get(index + 1), Some((Class::Small, _)));
        let continues = follows_word
            && match class {
                Class::Number => is_led_by_number || !precedes_small,
                Class::Small => is_led_by_number,
                _ => false,
            };
        if !continues {
            is_led_by_number = *class == Class::Number;
            if follows_word && is_word(*class) {
                out.push(connector);
            }
        }
        follows_word = is_word(*class);
        for character in piece.chars() {
            out.push(if *class == Class::Connector {
                connector
            } else {
                lower(character)
            });
        }
    }
    out
}
