//! `kcc lsp`: a language server on the compiler's own front end.

mod analysis;
mod places;

use std::collections::BTreeMap;

use kcc::{Error, Options, Result, Target};
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{
    self, DidChangeTextDocument, DidCloseTextDocument, DidOpenTextDocument, DidSaveTextDocument,
    PublishDiagnostics,
};
use lsp_types::request::{self, Completion, GotoDefinition, HoverRequest};
use lsp_types::{
    CompletionOptions, Diagnostic, OneOf, Position, PublishDiagnosticsParams, ServerCapabilities,
    TextDocumentPositionParams, TextDocumentSyncKind, TextDocumentSyncOptions, Uri,
};

use crate::cli::Lsp;
use analysis::Analysis;

struct Server {
    connection: Connection,
    target: Target,
    options: Options,
    /// By the text of their URIs.
    documents: BTreeMap<String, Document>,
}

struct Document {
    uri: Uri,
    text: String,
    version: i32,
    /// `None` from a change until the next check.
    analysis: Option<Analysis>,
}

pub fn serve(Lsp { defines, include, target, .. }: &Lsp) -> Result<()> {
    let failed = |why: &dyn std::fmt::Display| Error::Message(format!("cannot talk to the editor: {why}"));
    let (connection, threads) = Connection::stdio();
    connection.initialize(serde_json::json!(capabilities())).map_err(|why| failed(&why))?;
    let (defines, include_dirs) = (defines.clone(), include.clone());
    let options = Options { defines, include_dirs, record_uses: true, ..Default::default() };
    let mut server = Server { connection, target: *target, options, documents: BTreeMap::new() };

    while let Ok(message) = server.connection.receiver.recv() {
        match message {
            Message::Request(request) => {
                if server.connection.handle_shutdown(&request).map_err(|why| failed(&why))? {
                    break;
                }
                server.check();
                server.send(server.answer(request));
            }
            Message::Notification(notification) => server.take_in(&notification),
            Message::Response(_) => {}
        }
        // While the user types faster than the checks run, only the latest text matters.
        if server.connection.receiver.is_empty() {
            server.check();
        }
    }
    drop(server);
    threads.join().map_err(|why| failed(&why))
}

fn capabilities() -> ServerCapabilities {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::FULL),
        save: Some(true.into()),
        ..Default::default()
    };
    ServerCapabilities {
        text_document_sync: Some(sync.into()),
        hover_provider: Some(true.into()),
        definition_provider: Some(OneOf::Left(true)),
        completion_provider: Some(CompletionOptions::default()),
        ..Default::default()
    }
}

/// A notification's parameters, if it is an `N` and they are well formed.
fn params<N: notification::Notification>(notification: &Notification) -> Option<N::Params> {
    (notification.method == N::METHOD).then(|| serde_json::from_value(notification.params.clone()).ok())?
}

impl Server {
    fn take_in(&mut self, notification: &Notification) {
        if let Some(opened) = params::<DidOpenTextDocument>(notification) {
            let document = opened.text_document;
            self.set(document.uri, document.version, document.text);
        } else if let Some(mut changed) = params::<DidChangeTextDocument>(notification) {
            let Some(last) = changed.content_changes.pop() else { return };
            self.set(changed.text_document.uri, changed.text_document.version, last.text);
        } else if let Some(closed) = params::<DidCloseTextDocument>(notification) {
            self.documents.remove(closed.text_document.uri.as_str());
            self.publish(closed.text_document.uri, Vec::new(), None);
        } else if params::<DidSaveTextDocument>(notification).is_some() {
            // Imports are read from disk, so any document may have changed its meaning.
            self.documents.values_mut().for_each(|document| document.analysis = None);
        }
    }

    fn set(&mut self, uri: Uri, version: i32, text: String) {
        self.documents.insert(uri.as_str().into(), Document { uri, text, version, analysis: None });
    }

    /// Analyses what has changed, and publishes its diagnostics.
    fn check(&mut self) {
        let mut news = Vec::new();
        for document in self.documents.values_mut().filter(|document| document.analysis.is_none()) {
            let analysis = Analysis::new(&document.uri, &document.text, self.target, &self.options);
            news.push((document.uri.clone(), analysis.diagnostics(), document.version));
            document.analysis = Some(analysis);
        }
        news.into_iter()
            .for_each(|(uri, diagnostics, version)| self.publish(uri, diagnostics, Some(version)));
    }

    fn publish(&self, uri: Uri, diagnostics: Vec<Diagnostic>, version: Option<i32>) {
        let method = <PublishDiagnostics as notification::Notification>::METHOD;
        self.send(Notification::new(method.into(), PublishDiagnosticsParams { uri, diagnostics, version }));
    }

    fn answer(&self, request: Request) -> Response {
        let answer = self.at_position::<HoverRequest>(&request, Analysis::hover);
        let answer = answer.or_else(|| self.at_position::<GotoDefinition>(&request, Analysis::definition));
        let answer = answer.or_else(|| self.at_position::<Completion>(&request, Analysis::completions));
        answer.unwrap_or_else(|| {
            let message = format!("kcc does not answer `{}`", request.method);
            Response::new_err(request.id, ErrorCode::MethodNotFound as i32, message)
        })
    }

    /// Answers a request about one place in a document, if it is an `R`.
    fn at_position<R: request::Request>(
        &self,
        request: &Request,
        answer: fn(&Analysis, Position) -> R::Result,
    ) -> Option<Response> {
        let id = (request.method == R::METHOD).then(|| request.id.clone())?;
        Some(match serde_json::from_value(request.params.clone()) {
            Ok(TextDocumentPositionParams { text_document, position }) => {
                let document = self.documents.get(text_document.uri.as_str());
                Response::new_ok(
                    id,
                    document.and_then(|each| Some(answer(each.analysis.as_ref()?, position))),
                )
            }
            Err(why) => Response::new_err(id, ErrorCode::InvalidParams as i32, why.to_string()),
        })
    }

    /// If the editor has gone, the loop ends at its next message.
    fn send(&self, message: impl Into<Message>) {
        let _ = self.connection.sender.send(message.into());
    }
}
