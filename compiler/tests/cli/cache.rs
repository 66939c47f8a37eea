//! The cache of device code. It is driven through the library, since only a GPU makes `kcc run` use it.

use std::fs;

use kcc::{Cache, Compiler, Options};

use crate::SAXPY;
use crate::folder::Folder;

fn folder() -> Folder {
    let source = format!("from scale import A\nB = 1\n{}", SAXPY.replace("+= a", "+= A + B * a"));
    Folder::new().with("k.k", source).with("lib/scale.k", "A = 2\n")
}

/// The PTX through the cache, which must be what a build gives, and whether it was a hit.
fn is_hit(folder: &Folder, target: &str, options: &Options) -> bool {
    let options = Options { include_dirs: vec![folder.path("lib")], ..options.clone() };
    let compiled =
        Compiler::open(folder.path("k.k"), target.parse().unwrap(), &options).compile_all().unwrap();
    let compiled = compiled.with_cache(Some(Cache::new(folder.cache.path())));
    let (image, stages) = kcc::timing::record(|| compiled.cached_image(Some(&["saxpy"])).unwrap());
    assert_eq!(image, compiled.image(Some(&["saxpy"])).unwrap());
    stages.iter().all(|(stage, _)| *stage != "back end")
}

#[test]
fn the_key_covers_imports_options_and_the_target() {
    let (folder, plain) = (folder(), Options::default());
    assert!(!is_hit(&folder, "sm_80", &plain));
    assert!(is_hit(&folder, "sm_80", &plain));
    assert!(!is_hit(&folder, "sm_90", &plain));
    assert!(!is_hit(&folder, "sm_80", &Options { unchecked: true, ..plain.clone() }));
    assert!(!is_hit(&folder, "sm_80", &Options { defines: vec![("B".into(), "7".into())], ..plain.clone() }));
    folder.write("lib/scale.k", "A = 3\n");
    assert!(!is_hit(&folder, "sm_80", &plain));
    folder.write("scale.k", "A = 4\n");
    assert!(!is_hit(&folder, "sm_80", &plain), "a module beside the file hides the one under -I");
}

#[test]
fn a_damaged_entry_is_made_again() {
    let (folder, plain) = (folder(), Options::default());
    is_hit(&folder, "sm_80", &plain);
    let entry = fs::read_dir(folder.cache.path()).unwrap().next().unwrap().unwrap().path();
    let whole = fs::read(&entry).unwrap();
    for damaged in [&[][..], &whole[..whole.len() / 2], &whole.to_ascii_uppercase()] {
        fs::write(&entry, damaged).unwrap();
        assert_eq!([(); 2].map(|()| is_hit(&folder, "sm_80", &plain)), [false, true]);
    }
}

#[test]
fn writers_do_not_disturb_each_other() {
    let folder = Folder::new();
    let cache = Cache::new(folder.path("cache"));
    let work = || {
        for key in 0..50u8 {
            assert_eq!(cache.get_or_make(key, || Ok::<_, ()>(vec![key; 100_000])), Ok(vec![key; 100_000]));
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
    assert_eq!(folder.list("cache").len(), 50);
}

#[test]
fn failures_are_not_stored_and_a_broken_folder_only_costs_time() {
    let folder = Folder::new();
    assert_eq!(Cache::new(folder.path("cache")).get_or_make(1, || Err("no")), Err("no"));
    assert!(folder.list("cache").is_empty());
    assert_eq!(Cache::new(folder.path("saxpy.k")).get_or_make(1, || Ok::<_, ()>(vec![1])), Ok(vec![1]));
}
