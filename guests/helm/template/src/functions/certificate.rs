//! X.509 certificates.
//!
//! Finding an RSA key takes longer than rendering most charts, and many charts make a CA that they
//! then do not use. So a certificate is made only when something reads it.

use std::{cell::OnceCell, net::IpAddr, rc::Rc};

use chacha20::{ChaCha20Rng, rand_core::SeedableRng};
use data_encoding::BASE64;
use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};

use super::{
    der::{self, der, elements, explicit, implicit_octets, octets, oid, sequence},
    encoding,
    key::{self, Key},
    random,
    signature::Parameter,
    time,
};
use crate::{Engine, Error, Object, Result, Str, Value, fail};

const COMMON_NAME: &[u64] = &[2, 5, 4, 3];
const SUBJECT_KEY_ID: &[u64] = &[2, 5, 29, 14];
const KEY_USAGE: &[u64] = &[2, 5, 29, 15];
const ALTERNATIVE_NAMES: &[u64] = &[2, 5, 29, 17];
const BASIC_CONSTRAINTS: &[u64] = &[2, 5, 29, 19];
const AUTHORITY_KEY_ID: &[u64] = &[2, 5, 29, 35];
const EXTENDED_KEY_USAGE: &[u64] = &[2, 5, 29, 37];
const SERVER_AUTH: &[u64] = &[1, 3, 6, 1, 5, 5, 7, 3, 1];
const CLIENT_AUTH: &[u64] = &[1, 3, 6, 1, 5, 5, 7, 3, 2];

type Ca = Rc<Certificate>;

functions! {
    "genPrivateKey"[engine](kind: Text) => key::generate_pem(&kind, &mut engine.random)?;
    "buildCustomCert"(certificate: &Str, key: &Str) => custom(certificate, key)?;
    "genCA"[engine](name: Text, days: i64) => Order::new(engine, &name, days)?.for_ca().place(None)?;
    "genCAWithKey"[engine](name: Text, days: i64, key: &Str) =>
        Order::new(engine, &name, days)?.for_ca().place(Some(key))?;
    "genSelfSignedCert"[engine](name: Text, ips: &Value, hosts: &Value, days: i64) =>
        Order::new(engine, &name, days)?.naming(ips, hosts)?.place(None)?;
    "genSelfSignedCertWithKey"[engine](name: Text, ips: &Value, hosts: &Value, days: i64, key: &Str) =>
        Order::new(engine, &name, days)?.naming(ips, hosts)?.place(Some(key))?;
    "genSignedCert"[engine](name: Text, ips: &Value, hosts: &Value, days: i64, ca: Ca) =>
        Order::new(engine, &name, days)?.naming(ips, hosts)?.signed_by(ca).place(None)?;
    "genSignedCertWithKey"
    [engine](name: Text, ips: &Value, hosts: &Value, days: i64, ca: Ca, key: &Str) =>
        Order::new(engine, &name, days)?.naming(ips, hosts)?.signed_by(ca).place(Some(key))?;
}

/// What a certificate is to say.
struct Order {
    subject: Vec<u8>,
    validity: Vec<u8>,
    alternative_names: Vec<Vec<u8>>,
    is_ca: bool,
    issuer: Option<Ca>,
    serial: [u8; 16],
    /// Drawn at once, so that other random values do not depend on whether the key is ever made.
    key_seed: [u8; 32],
}

struct Certificate {
    /// Absent for one that the chart brought.
    order: Option<Order>,
    key: OnceCell<Result<Key>>,
    key_pem: OnceCell<Result<Str>>,
    pem: OnceCell<Result<Str>>,
}

impl Order {
    fn new(engine: &mut Engine, name: &str, days: i64) -> Result<Self> {
        let start = time::now(engine);
        let end = start.checked_add(SignedDuration::from_secs(days.saturating_mul(86_400)));
        let end = end.map_err(|_| Error::new("the number of days is out of range"))?;
        Ok(Self {
            subject: distinguished_name(name),
            validity: sequence(&[moment(start), moment(end)]),
            alternative_names: Vec::new(),
            is_ca: false,
            issuer: None,
            serial: random::bytes(&mut engine.random),
            key_seed: random::bytes(&mut engine.random),
        })
    }

    fn for_ca(mut self) -> Self {
        self.is_ca = true;
        self
    }

    fn signed_by(mut self, ca: Ca) -> Self {
        self.issuer = Some(ca);
        self
    }

    fn naming(mut self, ips: &Value, hosts: &Value) -> Result<Self> {
        for host in strings(hosts, "DNS names")? {
            self.alternative_names.push(implicit_octets(2, &host));
        }
        for ip in strings(ips, "IP addresses")? {
            let octets = match ip.text().parse().map(|ip| IpAddr::to_canonical(&ip)) {
                Ok(IpAddr::V4(ip)) => ip.octets().to_vec(),
                Ok(IpAddr::V6(ip)) => ip.octets().to_vec(),
                Err(_) => fail!("one of the IP addresses is not valid"),
            };
            self.alternative_names.push(implicit_octets(7, &octets));
        }
        Ok(self)
    }

    fn place(self, key_pem: Option<&Str>) -> Result<Value> {
        let key = match key_pem {
            Some(pem) => OnceCell::from(Ok(Key::from_pem(pem)?)),
            None => OnceCell::new(),
        };
        Ok(Value::object(Certificate {
            order: Some(self),
            key,
            key_pem: OnceCell::new(),
            pem: OnceCell::new(),
        }))
    }

    fn extensions(&self, key: &Key, issuer: Option<&Issuer>) -> Vec<u8> {
        // Signatures and key encipherment, and for a CA also signing certificates.
        let usage = der(|it| match self.is_ca {
            true => it.write_bitvec_bytes(&[0b1010_0100], 6),
            false => it.write_bitvec_bytes(&[0b1010_0000], 3),
        });
        let purposes = sequence(&[oid(SERVER_AUTH), oid(CLIENT_AUTH)]);
        let constraints = Vec::from_iter(self.is_ca.then(|| der(|it| it.write_bool(true))));
        let mut extensions = vec![
            extension(KEY_USAGE, true, &usage),
            extension(EXTENDED_KEY_USAGE, false, &purposes),
            extension(BASIC_CONSTRAINTS, true, &sequence(&constraints)),
        ];
        if self.is_ca {
            let id = der(|it| it.write_bytes(&Sha256::digest(key.public_bytes())[..20]));
            extensions.push(extension(SUBJECT_KEY_ID, false, &id));
        }
        if let Some(id) = issuer.and_then(|issuer| issuer.key_id.as_ref()) {
            let id = sequence(&[implicit_octets(0, id)]);
            extensions.push(extension(AUTHORITY_KEY_ID, false, &id));
        }
        if !self.alternative_names.is_empty() {
            let is_only_name = self.subject == sequence(&[]);
            let names = sequence(&self.alternative_names);
            extensions.push(extension(ALTERNATIVE_NAMES, is_only_name, &names));
        }
        explicit(3, &sequence(&extensions))
    }

    fn issue(&self, key: &Key) -> Result<Str> {
        let (signer, issuer) = match &self.issuer {
            Some(ca) => (ca.key()?, Some(Issuer::read(ca.pem()?)?)),
            None => (key, None),
        };
        let body = sequence(&[
            explicit(0, &der(|it| it.write_u8(2))),
            der(|it| it.write_bigint_bytes(&self.serial, true)),
            signer.signature_algorithm(),
            issuer.as_ref().map_or(&self.subject, |it| &it.name).clone(),
            self.validity.clone(),
            self.subject.clone(),
            key.public_info(),
            self.extensions(key, issuer.as_ref()),
        ]);
        let signature = der::bits(&signer.sign(&body)?);
        let signed = sequence(&[body, signer.signature_algorithm(), signature]);
        Ok(der::to_pem("CERTIFICATE", &signed).into())
    }
}

fn strings(list: &Value, what: &str) -> Result<Vec<Str>> {
    let strings = match list {
        Value::Nil => Some(Vec::new()),
        Value::List(items) => items.iter().map(|item| item.as_str().cloned()).collect(),
        _ => None,
    };
    strings.ok_or_else(|| Error::new(format!("the {what} must be a list of strings")))
}

fn distinguished_name(name: &str) -> Vec<u8> {
    if name.is_empty() {
        return sequence(&[]);
    }
    let is_printable = |it: char| it.is_ascii_alphanumeric() || " '()+,-./:=?".contains(it);
    let tag = match name.chars().all(is_printable) {
        true => yasna::tags::TAG_PRINTABLESTRING,
        false => yasna::tags::TAG_UTF8STRING,
    };
    let text = der(|out| out.write_tagged_implicit(tag, |it| it.write_utf8_string(name)));
    let attribute = sequence(&[oid(COMMON_NAME), text]);
    sequence(&[der(|out| {
        out.write_set_of(|set| set.next().write_der(&attribute))
    })])
}

/// Years up to 2049 are written with two digits.
fn moment(time: Timestamp) -> Vec<u8> {
    let digits = time.to_string().replace(['-', 'T', ':'], "");
    let digits = format!("{}Z", digits.get(..14).unwrap_or_default());
    let (tag, text) = match digits.get(2..) {
        Some(short) if ("1950".."2050").contains(&digits.as_str()) => {
            (yasna::tags::TAG_UTCTIME, short)
        }
        _ => (yasna::tags::TAG_GENERALIZEDTIME, digits.as_str()),
    };
    der(|out| out.write_tagged_implicit(tag, |it| it.write_bytes(text.as_bytes())))
}

fn extension(id: &[u64], is_critical: bool, content: &[u8]) -> Vec<u8> {
    let mut parts = vec![oid(id)];
    if is_critical {
        parts.push(der(|it| it.write_bool(true)));
    }
    parts.push(der(|it| it.write_bytes(content)));
    sequence(&parts)
}

/// What a certificate takes from the one that signs it.
struct Issuer {
    name: Vec<u8>,
    key_id: Option<Vec<u8>>,
}

impl Issuer {
    fn read(pem: &[u8]) -> Result<Self> {
        Self::try_read(pem).ok_or_else(|| Error::new("the certificate is not X.509 in PEM"))
    }

    fn try_read(pem: &[u8]) -> Option<Self> {
        let (_, certificate) = der::from_pem(pem)?;
        let body = elements(elements(&certificate)?.first()?)?;
        let has_version = body.first()?.first() == Some(&0xa0);
        Some(Self {
            name: body.get(4 + usize::from(has_version))?.clone(),
            key_id: Self::key_id(body.last()?),
        })
    }

    fn key_id(tagged: &[u8]) -> Option<Vec<u8>> {
        let read =
            |it: yasna::BERReader| it.read_tagged(yasna::Tag::context(3), |it| it.read_der());
        let extensions = elements(&yasna::parse_der(tagged, read).ok()?)?;
        let mut extensions = extensions.iter().filter_map(|it| elements(it));
        let found = extensions.find(|parts| parts.first() == Some(&oid(SUBJECT_KEY_ID)))?;
        octets(&octets(found.last()?)?)
    }
}

fn custom(certificate: &[u8], key: &[u8]) -> Result<Value> {
    let decode = |text, what| match encoding::decode(&BASE64, text) {
        Ok(pem) => Ok(Str::from(pem)),
        Err(_) => fail!("the {what} is not base64"),
    };
    let pem = decode(certificate, "certificate")?;
    let key_pem = decode(key, "private key")?;
    Issuer::read(&pem)?;
    Ok(Value::object(Certificate {
        order: None,
        key: Ok(Key::from_pem(&key_pem)?).into(),
        key_pem: Ok(key_pem).into(),
        pem: Ok(pem).into(),
    }))
}

fn once<T>(cell: &OnceCell<Result<T>>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get_or_init(make).as_ref().map_err(Error::clone)
}

impl Certificate {
    fn order(&self) -> Result<&Order> {
        let order = self.order.as_ref();
        order.ok_or_else(|| Error::new("the certificate is incomplete"))
    }

    fn key(&self) -> Result<&Key> {
        once(&self.key, || {
            Key::generate_rsa(&mut ChaCha20Rng::from_seed(self.order()?.key_seed), 2048)
        })
    }

    fn key_pem(&self) -> Result<&Str> {
        once(&self.key_pem, || Ok(self.key()?.to_pem().into()))
    }

    fn pem(&self) -> Result<&Str> {
        once(&self.pem, || self.order()?.issue(self.key()?))
    }
}

impl Object for Certificate {
    fn type_name(&self) -> &'static str {
        "sprig.certificate"
    }

    fn call(&self, field: &str, _: &[Value]) -> Result<Option<Value>> {
        Ok(match field {
            "Cert" => Some(self.pem()?.clone().into()),
            "Key" => Some(self.key_pem()?.clone().into()),
            _ => None,
        })
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        let read = |name| self.call(name, &[]).ok().flatten().unwrap_or_default();
        vec![("Cert", read("Cert")), ("Key", read("Key"))]
    }
}

impl Parameter<'_> for Ca {
    const WANTED: &'static str = "a certificate from genCA or buildCustomCert";

    fn read(value: &Value) -> Option<Self> {
        value.downcast()
    }
}
