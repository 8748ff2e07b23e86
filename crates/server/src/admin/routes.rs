//! What each path of the admin port answers.

use hyper::body::Incoming;
use hyper::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::{Method, Request, Response, StatusCode};

use super::probes::{Probes, Unwell};

const PLAIN: &str = "text/plain; charset=utf-8";
const METRICS: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(super) async fn respond(probes: &Probes, request: Request<Incoming>) -> Response<String> {
    if ![Method::GET, Method::HEAD].contains(request.method()) {
        let mut response = page(StatusCode::METHOD_NOT_ALLOWED, PLAIN, "use GET\n".into());
        response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
        return response;
    }
    let fine = |()| page(StatusCode::OK, PLAIN, "ok\n".into());
    let outcome = match request.uri().path() {
        "/healthz" => probes.liveness().await.map(fine),
        "/readyz" => probes.readiness().map(fine),
        "/metrics" => probes.metrics().await.map(|text| page(StatusCode::OK, METRICS, text)),
        _ => Ok(page(StatusCode::NOT_FOUND, PLAIN, "try /metrics, /healthz or /readyz\n".into())),
    };
    outcome.unwrap_or_else(|why: Unwell| {
        page(StatusCode::SERVICE_UNAVAILABLE, PLAIN, format!("{why}\n"))
    })
}

fn page(status: StatusCode, kind: &'static str, body: String) -> Response<String> {
    let response = Response::builder().status(status).header(CONTENT_TYPE, kind);
    let response =
        response.header(CACHE_CONTROL, "no-store").header(X_CONTENT_TYPE_OPTIONS, "nosniff");
    response.body(body).expect("the headers are constants")
}
