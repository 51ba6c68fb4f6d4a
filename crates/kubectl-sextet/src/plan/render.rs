//! Colours a controller's plan. No I/O.

use kube_utils::Key;

use crate::{
    controller::Controller,
    terminal::{Line, Tone},
};

pub(super) fn heading(controller: &Controller, deployment: Option<&Key>, is_first: bool) -> Vec<Line> {
    let source = deployment
        .map(|key| format!(", with the flags of Deployment {key}"))
        .unwrap_or_default();
    let heading = Tone::Strong
        .of(format!("# {}", controller.name))
        .and(Tone::Faint, source);
    (!is_first).then(Line::default).into_iter().chain([heading]).collect()
}

pub(super) fn nothing(is_certain: bool) -> Line {
    if is_certain {
        Tone::Plain.of("These manifests concern no installed controller.")
    } else {
        Tone::Warn.of("These manifests concern no controller that you can see.")
    }
}

pub(super) fn plan(text: &str) -> Vec<Line> {
    let tone = |line: &str| match line.chars().next() {
        Some('+') => Tone::Good,
        Some('-') => Tone::Bad,
        Some('@') => Tone::Faint,
        Some(' ') | None => Tone::Plain,
        Some(_) => Tone::Strong,
    };
    text.lines().map(|line| tone(line).of(line)).collect()
}
