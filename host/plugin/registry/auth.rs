//! Answers a registry's challenge: with a password, or with a token from the service that it names.

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{
    HeaderMap, HeaderValue, StatusCode,
    header::{CONTENT_TYPE, WWW_AUTHENTICATE},
};
use http_auth::{ChallengeParser, ChallengeRef};
use reqwest::{Response, Url};
use serde::Deserialize;

use super::{credentials::Account, repository::Repository};
use crate::base::{error::Result, net};

const MOST_TOKEN_BYTES: usize = 1 << 20;
/// The user name under which registries that issue identity tokens take one as a password.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

#[derive(Deserialize)]
struct TokenReply {
    token: Option<String>,
    access_token: Option<String>,
}

/// The `Authorization` that the headers of a 401 ask for.
pub(super) async fn answer(repository: &Repository<'_>, asked: &HeaderMap) -> Result<HeaderValue> {
    let account = repository
        .registry
        .accounts
        .find(repository.reference)
        .await?;
    let mut challenges = Vec::new();
    for header in asked.get_all(WWW_AUTHENTICATE) {
        challenges.extend(ChallengeParser::new(header.to_str().unwrap_or_default()).flatten());
    }
    let bearer = challenges
        .iter()
        .find(|found| found.scheme.eq_ignore_ascii_case("bearer"));
    let text = match (bearer, &account.registry_token) {
        (Some(_), Some(token)) => format!("Bearer {token}"),
        (Some(challenge), None) => {
            format!(
                "Bearer {}",
                fetch_token(repository, challenge, &account).await?
            )
        }
        (None, _) => match password_of(&account) {
            Some((user, password)) => {
                format!("Basic {}", STANDARD.encode(format!("{user}:{password}")))
            }
            None => return Err(repository.credentials_refused()),
        },
    };
    let mut value = HeaderValue::try_from(text)
        .map_err(|_| repository.failure("the token holds a control character"))?;
    value.set_sensitive(true);
    Ok(value)
}

fn password_of(account: &Account) -> Option<(&str, &str)> {
    if let Some(password) = &account.password {
        return Some((&account.user, password));
    }
    Some((TOKEN_USER, account.identity_token.as_deref()?))
}

async fn fetch_token(
    repository: &Repository<'_>,
    challenge: &ChallengeRef<'_>,
    account: &Account,
) -> Result<String> {
    let response = ask_service(repository, challenge, account).await?;
    match response.status().as_u16() {
        200 => {}
        // OAuth answers a bad refresh token with 400.
        400 | 401 | 403 => return Err(repository.credentials_refused()),
        // The body is not shown, as it may repeat what was sent.
        _ => {
            let status = response.status();
            return Err(repository.failure(format!("its token service answers {status}")));
        }
    }
    let body = net::body_up_to(response, MOST_TOKEN_BYTES).await;
    let body = body.map_err(|error| repository.unreachable(error))?;
    let reply = body.and_then(|body| serde_json::from_slice::<TokenReply>(&body).ok());
    let mut tokens = reply
        .into_iter()
        .flat_map(|reply| [reply.access_token, reply.token])
        .flatten();
    let token = tokens.find(|token| !token.is_empty());
    token.ok_or_else(|| repository.failure("its token service gives no token"))
}

async fn ask_service(
    repository: &Repository<'_>,
    challenge: &ChallengeRef<'_>,
    account: &Account,
) -> Result<Response> {
    let parameter = |name: &str| {
        let found = challenge
            .params
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.to_unescaped())
    };
    let Some(mut realm) = parameter("realm").and_then(|realm| realm.parse::<Url>().ok()) else {
        return Err(repository.failure("the registry asks for a token, but names no service"));
    };
    if realm.scheme() != "https" && !repository.registry.plain_http {
        return Err(repository.failure("its token service does not use HTTPS"));
    }
    repository.check_reach(&realm)?;
    let scope = format!(
        "repository:{}:{}",
        repository.reference.repository(),
        repository.actions
    );
    let mut wanted = vec![("scope", scope)];
    if let Some(service) = parameter("service") {
        wanted.push(("service", service));
    }
    let http = repository.http().await?;

    if let Some(token) = &account.identity_token {
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(&wanted)
            .append_pair("grant_type", "refresh_token")
            .append_pair("refresh_token", token)
            .append_pair("client_id", "kubehost")
            .finish();
        let request = http.post(realm.clone()).body(form);
        let response = request
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .send();
        let response = response
            .await
            .map_err(|error| repository.unreachable(error))?;
        let has_oauth = !matches!(
            response.status(),
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED
        );
        if has_oauth {
            return Ok(response);
        }
    }
    realm.query_pairs_mut().extend_pairs(&wanted);
    let mut request = http.get(realm);
    if let Some((user, password)) = password_of(account) {
        request = request.basic_auth(user, Some(password));
    }
    request
        .send()
        .await
        .map_err(|error| repository.unreachable(error))
}
