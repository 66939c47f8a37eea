//! `kcc lsp`, spoken to as an editor speaks.

use std::io::BufReader;
use std::process::{Child, ChildStdout, Stdio};

use lsp_server::{Message, Notification, Request, Response};
use serde_json::{Value, json};

use crate::SAXPY;
use crate::folder::{Folder, assert_has};

struct Editor {
    folder: Folder,
    server: Child,
    replies: BufReader<ChildStdout>,
}

impl Editor {
    fn start() -> Editor {
        let folder = Folder::new().with("my lib/tools.k", "\ndef twice(v):\n    return v + v\n");
        let mut command = folder.command("exec kcc lsp -I 'my lib'");
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let mut editor = Editor { folder, server, replies };
        let answer = editor.ask("initialize", json!({"capabilities": {}})).response_result.unwrap();
        assert_eq!(answer["capabilities"]["hoverProvider"], true);
        editor.tell("initialized", json!({}));
        editor
    }

    fn uri(&self, name: &str) -> String {
        format!("file://{}", self.folder.path(name).display()).replace(' ', "%20")
    }

    fn send(&mut self, message: impl Into<Message>) {
        message.into().write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    fn tell(&mut self, method: &str, params: Value) {
        self.send(Notification::new(method.into(), params));
    }

    fn ask(&mut self, method: &str, params: Value) -> Response {
        self.send(Request::new(1.into(), method.into(), params));
        let Some(Message::Response(response)) = Message::read(&mut self.replies).unwrap() else { panic!() };
        response
    }

    /// Tells of something that happened to `new file.k`, and waits for its diagnostics.
    fn did(&mut self, what: &str, text: &str) -> Vec<Value> {
        let document =
            json!({"uri": self.uri("new file.k"), "languageId": "kcc", "version": 1, "text": text});
        let params = json!({"textDocument": document, "contentChanges": [{"text": text}]});
        self.tell(&format!("textDocument/did{what}"), params);
        let Some(Message::Notification(news)) = Message::read(&mut self.replies).unwrap() else { panic!() };
        assert_eq!(news.params["uri"], self.uri("new file.k"));
        news.params["diagnostics"].as_array().unwrap().clone()
    }

    fn at(&mut self, what: &str, line: u32, character: u32) -> Value {
        let position = json!({"line": line, "character": character});
        let params = json!({"textDocument": {"uri": self.uri("new file.k")}, "position": position});
        self.ask(&format!("textDocument/{what}"), params).response_result.unwrap()
    }

    fn stop(mut self) {
        self.ask("shutdown", Value::Null).response_result.unwrap();
        self.tell("exit", Value::Null);
        assert!(self.server.wait().unwrap().success());
    }
}

fn with_import() -> String {
    format!("from tools import twice\n{}", SAXPY.replace("a * x[i]", "twice(x[i]) + block_sum(a)"))
}

#[test]
fn diagnostics_follow_the_text() {
    let mut editor = Editor::start();
    let found =
        editor.did("Open", &SAXPY.replace("i = grid(1)", "print('🙂'); i = gird(1)").replace('\n', "\r\n"));
    assert_eq!(
        found[0]["range"],
        json!({"start": {"line": 3, "character": 21}, "end": {"line": 3, "character": 25}})
    );
    assert_has(found[0]["message"].as_str().unwrap(), &["`gird`", "did you mean `grid`"]);
    assert_eq!(editor.did("Change", SAXPY), [Value::Null; 0]);
    assert_eq!(editor.did("Change", "def f(")[0]["severity"], 1);
    assert_eq!(editor.did("Close", ""), [Value::Null; 0]);
    editor.stop();
}

#[test]
fn a_saved_import_is_read_again() {
    let mut editor = Editor::start();
    assert_eq!(editor.did("Open", &with_import()), [Value::Null; 0]);
    editor.folder.write("my lib/tools.k", "def twice(v):\n    return v[0]\n");
    let found = editor.did("Save", "");
    assert_eq!(found[0]["range"]["start"]["line"], 6, "it is shown at the call");
    assert_eq!(found[0]["relatedInformation"][0]["location"]["uri"], editor.uri("my lib/tools.k"));
    editor.stop();
}

#[test]
fn hover_gives_the_inferred_type() {
    let mut editor = Editor::start();
    editor.did("Open", SAXPY);
    assert_eq!(editor.at("hover", 5, 10)["contents"]["value"], "i: i64");
    assert_eq!(editor.at("hover", 5, 20)["contents"]["value"], "x: f32[:]");
    assert_eq!([editor.at("hover", 5, 2), editor.at("hover", 99, 0)], [Value::Null, Value::Null]);
    editor.stop();
}

#[test]
fn definitions_are_found_here_in_imports_and_in_the_library() {
    let mut editor = Editor::start();
    editor.did("Open", &with_import());
    let start = |found: &Value| (found["uri"].as_str().unwrap().to_owned(), found["range"]["start"].clone());
    assert_eq!(
        start(&editor.at("definition", 6, 10)),
        (editor.uri("new file.k"), json!({"line": 4, "character": 4}))
    );
    assert_eq!(
        start(&editor.at("definition", 6, 17)),
        (editor.uri("my lib/tools.k"), json!({"line": 1, "character": 4}))
    );
    let (uri, position) = start(&editor.at("definition", 6, 32));
    let library = std::fs::read_to_string(uri.strip_prefix("file://").unwrap()).unwrap();
    assert_has(library.lines().nth(position["line"].as_u64().unwrap() as usize).unwrap(), &["block_sum"]);
    editor.stop();
}

#[test]
fn the_prelude_is_completed_in_unfinished_text() {
    let mut editor = Editor::start();
    editor.did("Open", "@kernel\ndef k(x: f32[:]):\n    sync(\n    x.");
    let items = editor.at("completion", 2, 8);
    assert!(items.as_array().unwrap().iter().any(|item| item["label"] == "syncthreads"));
    assert_eq!(editor.at("completion", 3, 6), Value::Null);
    editor.stop();
}

#[test]
fn a_bad_request_gets_an_error_and_the_server_goes_on() {
    let mut editor = Editor::start();
    assert_eq!(editor.ask("textDocument/rename", json!({})).response_result.unwrap_err().code, -32601);
    assert_eq!(editor.ask("textDocument/hover", json!({})).response_result.unwrap_err().code, -32602);
    editor.tell("textDocument/didOpen", json!(7));
    assert_eq!(editor.at("hover", 0, 0), Value::Null);
    editor.stop();
}
