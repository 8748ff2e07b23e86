//! What each path of the admin port answers.

use std::net::IpAddr;

use hyper::body::Incoming;
use hyper::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::header::{CONTENT_SECURITY_POLICY, WWW_AUTHENTICATE};
use hyper::{Method, Request, Response, StatusCode};

use super::gate::{self, Barred};
use super::page;
use super::probes::{Probes, Unwell};

const PLAIN: &str = "text/plain; charset=utf-8";
const HTML: &str = "text/html; charset=utf-8";
const CHALLENGE: &str = r#"Basic realm="potsherd", charset="UTF-8""#;
const METRICS: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(super) async fn respond(
    probes: &Probes,
    remote: IpAddr,
    request: Request<Incoming>,
) -> Response<String> {
    if ![Method::GET, Method::HEAD].contains(request.method()) {
        let mut response = answer(StatusCode::METHOD_NOT_ALLOWED, PLAIN, "use GET\n".into());
        response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
        return response;
    }
    let fine = |()| answer(StatusCode::OK, PLAIN, "ok\n".into());
    let outcome = match request.uri().path() {
        "/" => match gate::admit(probes.engine, remote, request.headers()) {
            Ok(()) => {
                probes.report().await.map(|it| answer(StatusCode::OK, HTML, page::render(&it)))
            }
            Err(why) => Ok(refusal(why)),
        },
        "/healthz" => probes.liveness().await.map(fine),
        "/readyz" => probes.readiness().map(fine),
        "/metrics" => probes.metrics().await.map(|text| answer(StatusCode::OK, METRICS, text)),
        _ => Ok(answer(
            StatusCode::NOT_FOUND,
            PLAIN,
            "try /, /metrics, /healthz or /readyz\n".into(),
        )),
    };
    outcome.unwrap_or_else(|why: Unwell| {
        answer(StatusCode::SERVICE_UNAVAILABLE, PLAIN, format!("{why}\n"))
    })
}

fn refusal(why: Barred) -> Response<String> {
    let mut response = answer(StatusCode::FORBIDDEN, PLAIN, format!("{why}\n"));
    if let Barred::Unknown = why {
        *response.status_mut() = StatusCode::UNAUTHORIZED;
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static(CHALLENGE));
    }
    response
}

fn answer(status: StatusCode, kind: &'static str, body: String) -> Response<String> {
    let response = Response::builder().status(status).header(CONTENT_TYPE, kind);
    let response = response.header(CONTENT_SECURITY_POLICY, page::POLICY);
    let response =
        response.header(CACHE_CONTROL, "no-store").header(X_CONTENT_TYPE_OPTIONS, "nosniff");
    response.body(body).expect("the headers are constants")
}
