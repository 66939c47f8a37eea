//! Generates a C header and source file that embed device code and launch its kernels.
//!
//! The fixed text is in `templates/`. The rest is the kernels' types and prototypes ([`interface`]), and their
//! plans and tables ([`program`]).

mod interface;
mod names;
mod program;
mod text;

use std::cmp::Reverse;

use itertools::Itertools;
use kcc_ir::Manifest;

use self::interface::Interface;

/// Device code for one target.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    /// Such as `sm_90` or `gfx942`.
    pub target: &'a str,
    /// Describes the module that the code was compiled from, which can differ between targets.
    pub manifest: &'a Manifest,
    /// A cubin, PTX, or an AMD code object.
    pub code: &'a [u8],
}

/// The generated texts. The source holds a copy of the header, so either may be renamed.
#[derive(Clone, Debug)]
pub struct Files {
    /// The `.h` file.
    pub header: String,
    /// The `.c` file.
    pub source: String,
}

/// Generates launchers whose names start with `name`, made into an identifier.
/// It fails if there is no image, or if the images disagree about the kernels' parameters.
pub fn generate(name: &str, images: &[Image]) -> Result<Files, String> {
    let mut images = images.to_vec();
    images.sort_by_key(|image| (image.is_ptx(), Reverse((image.generation(), image.target))));
    let mut manifests: Vec<&Manifest> = Vec::new();
    let programs = images.iter().map(|image| {
        manifests.iter().position(|&known| known == image.manifest).unwrap_or_else(|| {
            manifests.push(image.manifest);
            manifests.len() - 1
        })
    });
    let programs: Vec<usize> = programs.collect();

    let prefix = names::prefix(name);
    let interface = Interface::new(&prefix, &manifests)?;
    let fill = |template: &str, parts: &[(&str, &str)]| {
        text::fill(template, &[&[("prefix", &*prefix)], parts].concat())
    };
    let header = fill(
        include_str!("templates/header.h"),
        &[("types", &interface.types()), ("prototypes", &interface.prototypes())],
    );
    let hip = match images.iter().map(Image::is_amd).all_equal_value() {
        Ok(amd) => format!("#undef KCC_HIP\n#define KCC_HIP {}", u8::from(amd)),
        Err(_) => include_str!("templates/either_vendor.h").trim_end().into(),
    };
    let source = fill(
        include_str!("templates/source.c"),
        &[
            ("header", &header),
            ("vendor", &hip),
            ("limits", &program::limits(&manifests)),
            ("tables", include_str!("templates/tables.c")),
            ("messages", include_str!("templates/messages.c")),
            ("driver", include_str!("templates/driver.c")),
            ("contexts", include_str!("templates/contexts.c")),
            ("reports", include_str!("templates/reports.c")),
            ("calls", include_str!("templates/calls.c")),
            ("programs", &manifests.iter().enumerate().map(program::print).collect::<Result<String, _>>()?),
            ("images", &print_images(&images, &programs)),
            ("launchers", &interface.definitions()),
        ],
    );
    Ok(Files { header, source })
}

impl Image<'_> {
    fn is_amd(&self) -> bool {
        self.target.starts_with("gfx")
    }

    fn is_ptx(&self) -> bool {
        !self.code.starts_with(b"\x7fELF")
    }

    /// Orders NVIDIA's targets: the first image that the driver accepts is used, so the newest comes first.
    fn generation(&self) -> u32 {
        self.target.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(0)
    }
}

fn print_images(images: &[Image], programs: &[usize]) -> String {
    let (mut codes, mut rows) = (String::new(), String::new());
    for (index, (image, program)) in images.iter().zip(programs).enumerate() {
        let lines = text::long_literal(image.code, image.is_ptx());
        codes +=
            &format!("static const char kcc_code_{index}[] __attribute__((aligned(16))) =\n{lines};\n\n");
        let label = text::literal(&format!("{}{}", image.target, if image.is_ptx() { " PTX" } else { "" }));
        rows += &format!("    {{{label}, {}, kcc_code_{index}, &kcc_program_{program}}},\n", image.is_amd());
    }
    format!("{codes}static const kcc_image kcc_images[] = {{\n{rows}    {{NULL, false, NULL, NULL}},\n}};\n")
}
