//! Parses text, blocks and definitions. `expression.rs` has what stands inside an action.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{
    Branch, Node, Parsed, Source, Span, Template, Variable,
    lex::{Kind, Lexer, Token},
};
use crate::{Result, Str, fail, limits::Limit};

/// Parsing takes more stack for each level than running does.
const SYNTAX_DEPTH: Limit = Limit {
    name: "syntaxDepth",
    most: 200,
    unit: "nested blocks and parentheses",
};

pub(crate) fn parse(name: Str, text: Str) -> Result<Parsed> {
    let source = Rc::new(Source { name, text });
    let mut parser = Parser {
        source: &source,
        lexer: Lexer::new(&source.text),
        tokens: Vec::new(),
        next: 0,
        scope: Scope::new(),
        depth: 0,
        defined: FxHashMap::default(),
    };
    let main = parser.file().map_err(|error| {
        let start = parser.lexer.action_start;
        let end = parser.lexer.position;
        error.at(|| source.place(Span { start, end }))
    })?;
    let defined = parser.defined.into_iter().collect();
    Ok(Parsed { main, defined })
}

/// The variables and loops of the template that is being parsed.
pub(super) struct Scope<'a> {
    pub variables: Vec<(&'a [u8], Variable)>,
    pub slots: usize,
    open_loops: usize,
}

impl Scope<'_> {
    fn new() -> Self {
        Self {
            variables: vec![(b"$", Variable::Slot(0))],
            slots: 1,
            open_loops: 0,
        }
    }
}

pub(super) struct Parser<'a> {
    pub source: &'a Rc<Source>,
    lexer: Lexer<'a>,
    /// Of the current action. The last is always its end.
    tokens: Vec<Token>,
    next: usize,
    pub scope: Scope<'a>,
    depth: usize,
    defined: FxHashMap<Str, Rc<Template>>,
}

/// What ended a list of nodes.
#[derive(PartialEq)]
enum Stop {
    Else,
    End,
    EndOfFile,
}

impl<'a> Parser<'a> {
    pub fn peek(&self, ahead: usize) -> Token {
        self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    pub fn previous(&self) -> Token {
        self.tokens[(self.next - 1).min(self.tokens.len() - 1)]
    }

    pub fn take(&mut self) -> Token {
        let token = self.peek(0);
        self.next += 1;
        token
    }

    pub fn written(&self, token: Token) -> &'a [u8] {
        self.source.slice(token.span)
    }

    pub fn unexpected<T>(&self, token: Token) -> Result<T> {
        if token.kind == Kind::End {
            fail!("the action ends too early");
        }
        fail!("unexpected {}", Str::from(self.written(token)))
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        SYNTAX_DEPTH.check(self.depth)?;
        let parsed = parse(self)?;
        self.depth -= 1;
        Ok(parsed)
    }

    fn expect_end(&mut self) -> Result<()> {
        match self.take() {
            token if token.kind == Kind::End => Ok(()),
            token => self.unexpected(token),
        }
    }

    fn take_word(&mut self, word: &[u8]) -> bool {
        let token = self.peek(0);
        let is_next = token.kind == Kind::Word && self.written(token) == word;
        self.next += usize::from(is_next);
        is_next
    }

    fn read_action(&mut self) -> Result<()> {
        self.tokens.clear();
        self.next = 0;
        loop {
            let token = self.lexer.token()?;
            self.tokens.push(token);
            if token.kind == Kind::End {
                return Ok(());
            }
        }
    }

    fn file(&mut self) -> Result<Rc<Template>> {
        match self.nodes()? {
            (body, Stop::EndOfFile) => Ok(self.template(body)),
            (_, Stop::Else) => fail!("this `else` belongs to no block"),
            (_, Stop::End) => fail!("this `end` closes no block"),
        }
    }

    fn template(&self, body: Vec<Node>) -> Rc<Template> {
        Rc::new(Template {
            source: self.source.clone(),
            body,
            slots: self.scope.slots,
        })
    }

    fn nodes(&mut self) -> Result<(Vec<Node>, Stop)> {
        let mut nodes = Vec::new();
        loop {
            let (text, has_action) = self.lexer.text();
            if text.end > text.start {
                nodes.push(Node::Text(text));
            }
            if !has_action {
                return Ok((nodes, Stop::EndOfFile));
            }
            if self.lexer.comment()? {
                continue;
            }
            self.read_action()?;
            let first = self.take();
            let node = match self.written(first) {
                b"end" => return self.expect_end().map(|()| (nodes, Stop::End)),
                b"else" => return Ok((nodes, Stop::Else)),
                b"if" => self.choice(b"if")?,
                b"with" => self.choice(b"with")?,
                b"range" => self.range()?,
                b"break" => self.jump(Node::Break)?,
                b"continue" => self.jump(Node::Continue)?,
                b"template" => self.call_of_template(first, false)?,
                b"block" => self.call_of_template(first, true)?,
                b"define" if self.depth == 0 => {
                    let name = self.template_name()?;
                    self.expect_end()?;
                    self.definition(name)?;
                    continue;
                }
                b"define" => fail!("`define` cannot stand inside a block"),
                _ => {
                    self.next = 0;
                    Node::Action(self.pipeline(Kind::End, 1)?)
                }
            };
            nodes.push(node);
        }
    }

    /// The nodes up to an `else` or an `end`.
    fn body(&mut self) -> Result<(Vec<Node>, Stop)> {
        let opening = (self.lexer.action_start, self.lexer.position);
        let known = self.scope.variables.len();
        let (body, stop) = self.nested(Self::nodes)?;
        if stop == Stop::EndOfFile {
            (self.lexer.action_start, self.lexer.position) = opening;
            fail!("this block has no `end`");
        }
        // Go lets the `else` part name these, though they are not set there.
        for (_, variable) in &mut self.scope.variables[known..] {
            *variable = Variable::Undefined;
        }
        Ok((body, stop))
    }

    fn last_body(&mut self) -> Result<Vec<Node>> {
        match self.body()? {
            (_, Stop::Else) => fail!("this `else` should be an `end`"),
            (body, _) => Ok(body),
        }
    }

    fn otherwise(&mut self, stop: Stop) -> Result<Vec<Node>> {
        if stop == Stop::End {
            return Ok(Vec::new());
        }
        self.expect_end()?;
        self.last_body()
    }

    fn choice(&mut self, keyword: &[u8]) -> Result<Node> {
        let known = self.scope.variables.len();
        let mut branches = Vec::with_capacity(1);
        let otherwise = loop {
            let pipeline = self.pipeline(Kind::End, 1)?;
            let (body, stop) = self.body()?;
            branches.push(Branch { pipeline, body });
            if stop == Stop::End || !self.take_word(keyword) {
                break self.otherwise(stop)?;
            }
        };
        self.scope.variables.truncate(known);
        Ok(Node::Choice {
            branches,
            sets_dot: keyword == b"with",
            otherwise,
        })
    }

    fn range(&mut self) -> Result<Node> {
        let known = self.scope.variables.len();
        let pipeline = self.pipeline(Kind::End, 2)?;
        self.scope.open_loops += 1;
        let (body, stop) = self.body()?;
        self.scope.open_loops -= 1;
        let otherwise = self.otherwise(stop)?;
        self.scope.variables.truncate(known);
        let each = Box::new(Branch { pipeline, body });
        Ok(Node::Range { each, otherwise })
    }

    fn jump(&mut self, node: Node) -> Result<Node> {
        self.expect_end()?;
        if self.scope.open_loops == 0 {
            fail!("`break` and `continue` must stand inside a `range`");
        }
        Ok(node)
    }

    fn template_name(&mut self) -> Result<Str> {
        let token = self.take();
        match token.kind {
            Kind::Quoted | Kind::Raw => self.string(token),
            _ => fail!("a template's name must be a quoted string"),
        }
    }

    /// A `template`, or a `block`, which also defines what it calls.
    fn call_of_template(&mut self, keyword: Token, defines: bool) -> Result<Node> {
        let span = Span {
            start: keyword.span.start,
            end: self.peek(0).span.end,
        };
        let name = self.template_name()?;
        let mut argument = None;
        if defines || self.peek(0).kind != Kind::End {
            argument = Some(Box::new(self.pipeline(Kind::End, 1)?));
        }
        if defines {
            self.definition(name.clone())?;
        }
        Ok(Node::Template {
            name,
            argument,
            span,
        })
    }

    fn definition(&mut self, name: Str) -> Result<()> {
        let outer = std::mem::replace(&mut self.scope, Scope::new());
        let body = self.last_body()?;
        let template = self.template(body);
        self.scope = outer;
        match self.defined.get(&name) {
            Some(earlier) if !earlier.is_empty() => {
                if !template.is_empty() {
                    fail!("the template {name:?} is defined twice in this file");
                }
            }
            _ => {
                self.defined.insert(name, template);
            }
        }
        Ok(())
    }
}
