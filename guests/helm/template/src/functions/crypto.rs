//! Hashes, passwords and AES.

use aes::{
    Aes256,
    cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit, block_padding::Pkcs7},
};
use data_encoding::{BASE64, HEXLOWER};
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256, Sha512};

use super::{encoding, random};
use crate::{Engine, Error, Result, Str, fail};

const BCRYPT_COST: u32 = 10;
const BCRYPT_LONGEST: usize = 72;

functions! {
    "sha1sum"(bytes: &Str) => HEXLOWER.encode(&sha1::Sha1::digest(bytes));
    "sha256sum"(bytes: &Str) => HEXLOWER.encode(&Sha256::digest(bytes));
    "sha512sum"(bytes: &Str) => HEXLOWER.encode(&Sha512::digest(bytes));
    "adler32sum"(bytes: &Str) => adler2::adler32_slice(bytes).to_string();

    "bcrypt"[engine](password: &Str) => bcrypt(engine, password)?;
    "htpasswd"[engine](user: Text, password: &Str) => htpasswd(engine, &user, password)?;
    "derivePassword"(counter: i64, kind: Text, password: &Str, user: &Str, site: &Str) =>
        derive_password(counter, &kind, password, user, site)?;

    "encryptAES"[engine](password: &Str, text: &Str) =>
        encrypt(password, random::bytes(&mut engine.random), text);
    "decryptAES"(password: &Str, text: &Str) => decrypt(password, text)?;
}

fn bcrypt(engine: &mut Engine, password: &[u8]) -> Result<String> {
    if password.len() > BCRYPT_LONGEST {
        fail!("bcrypt takes a password of at most {BCRYPT_LONGEST} bytes");
    }
    match bcrypt::hash_with_salt(password, BCRYPT_COST, random::bytes(&mut engine.random)) {
        Ok(hash) => Ok(hash.format_for_version(bcrypt::Version::TwoA)),
        Err(_) => fail!("bcrypt refused the password"),
    }
}

fn htpasswd(engine: &mut Engine, user: &str, password: &[u8]) -> Result<String> {
    if user.contains(':') {
        return Ok(format!("invalid username: {user}"));
    }
    Ok(format!("{user}:{}", bcrypt(engine, password)?))
}

/// The password itself is the key, cut or filled with zeros.
fn aes_key(password: &[u8]) -> [u8; 32] {
    std::array::from_fn(|index| password.get(index).copied().unwrap_or(0))
}

fn encrypt(password: &[u8], iv: [u8; 16], text: &[u8]) -> String {
    if text.is_empty() {
        return String::new();
    }
    let cipher = cbc::Encryptor::<Aes256>::new(&aes_key(password).into(), &iv.into());
    BASE64.encode(&[&iv[..], &cipher.encrypt_padded_vec::<Pkcs7>(text)].concat())
}

fn decrypt(password: &[u8], text: &[u8]) -> Result<Vec<u8>> {
    if text.is_empty() {
        return Ok(Vec::new());
    }
    let decrypted = encoding::decode(&BASE64, text).ok().and_then(|bytes| {
        let (iv, blocks) = bytes.split_first_chunk::<16>()?;
        let cipher = cbc::Decryptor::<Aes256>::new(&aes_key(password).into(), iv.into());
        cipher.decrypt_padded_vec::<Pkcs7>(blocks).ok()
    });
    decrypted.ok_or_else(|| Error::new("the password is wrong, or this is not from encryptAES"))
}

/// The Master Password algorithm.
fn derive_password(
    counter: i64,
    kind: &str,
    password: &[u8],
    user: &[u8],
    site: &[u8],
) -> Result<Vec<u8>> {
    let Some(shapes) = password_shapes(kind) else {
        return Ok(format!("cannot find password template {kind}").into());
    };
    let scoped = |name: &[u8]| {
        let length = (name.len() as u32).to_be_bytes();
        [b"com.lyndir.masterpassword", &length[..], name].concat()
    };
    let mut key = [0; 64];
    let costs = scrypt::Params::new(15, 8, 2).ok();
    costs
        .and_then(|costs| scrypt::scrypt(password, &scoped(user), &costs, &mut key).ok())
        .ok_or_else(|| Error::new("scrypt refused its parameters"))?;
    let mut mac = Hmac::<Sha256>::new(&key.into());
    mac.update(&scoped(site));
    mac.update(&(counter as u32).to_be_bytes());
    let seed = mac.finalize().into_bytes();
    let shapes: Vec<&str> = shapes.split(',').collect();
    let shape = shapes[usize::from(seed[0]) % shapes.len()];
    let pick = |(class, draw): (u8, &u8)| {
        let choices = password_characters(class);
        choices[usize::from(*draw) % choices.len()]
    };
    Ok(shape.bytes().zip(&seed[1..]).map(pick).collect())
}

fn password_shapes(kind: &str) -> Option<&'static str> {
    Some(match kind {
        "maximum" => "anoxxxxxxxxxxxxxxxxx,axxxxxxxxxxxxxxxxxno",
        "long" => {
            "CvcvnoCvcvCvcv,CvcvCvcvnoCvcv,CvcvCvcvCvcvno,CvccnoCvcvCvcv,CvccCvcvnoCvcv,\
             CvccCvcvCvcvno,CvcvnoCvccCvcv,CvcvCvccnoCvcv,CvcvCvccCvcvno,CvcvnoCvcvCvcc,\
             CvcvCvcvnoCvcc,CvcvCvcvCvccno,CvccnoCvccCvcv,CvccCvccnoCvcv,CvccCvccCvcvno,\
             CvcvnoCvccCvcc,CvcvCvccnoCvcc,CvcvCvccCvccno,CvccnoCvcvCvcc,CvccCvcvnoCvcc,\
             CvccCvcvCvccno"
        }
        "medium" => "CvcnoCvc,CvcCvcno",
        "short" => "Cvcn",
        "basic" => "aaanaaan,aannaaan,aaannaaa",
        "pin" => "nnnn",
        _ => return None,
    })
}

fn password_characters(class: u8) -> &'static [u8] {
    match class {
        b'C' => b"BCDFGHJKLMNPQRSTVWXYZ",
        b'v' => b"aeiou",
        b'c' => b"bcdfghjklmnpqrstvwxyz",
        b'a' => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
        b'n' => b"0123456789",
        b'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
        _ => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
    }
}
