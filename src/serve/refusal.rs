//! Why a request gets no results. The page shows these sentences.

use hyper::StatusCode;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("this server does not answer to that host name; start it with --allow-host to add one")]
    ForeignHost,
    #[error("a page of another site may not use this server")]
    ForeignOrigin,
    #[error("there is no such page")]
    NotFound,
    #[error("this address does not take that method")]
    WrongMethod,
    #[error("a request must have the type application/json")]
    NotJson,
    #[error("the input is larger than this server's limit of {} KiB", .0 >> 10)]
    TooLarge(usize),
    #[error("the request did not arrive in time")]
    TooSlow,
    #[error("the request cannot be read: {0}")]
    Malformed(String),
    #[error("the {0} must have at most {1} bytes, and no NUL")]
    BadOption(&'static str, usize),
    #[error("this is a diff, and the page has no tree to apply it to; paste the whole test")]
    Patch,
    #[error("the server is busy; try again in a moment")]
    Busy,
    #[error("the check could not be run: {0}")]
    System(#[from] std::io::Error),
}

impl Refusal {
    pub fn status(&self) -> StatusCode {
        match self {
            Refusal::ForeignHost | Refusal::ForeignOrigin => StatusCode::FORBIDDEN,
            Refusal::NotFound => StatusCode::NOT_FOUND,
            Refusal::WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
            Refusal::NotJson => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Refusal::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Refusal::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Refusal::Malformed(_) | Refusal::BadOption(..) | Refusal::Patch => {
                StatusCode::BAD_REQUEST
            }
            Refusal::Busy => StatusCode::SERVICE_UNAVAILABLE,
            Refusal::System(_) => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}
