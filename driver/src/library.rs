//! Vendors' libraries, which are opened on first use so that a program starts without them.

/// Defines `Api`, a table of a library's functions, and `api()`, which loads it once.
macro_rules! lazy_library {
    ($file:literal, $what:literal, $(fn $name:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub(super) struct Api {
            $(pub $name: unsafe extern "C" fn($($ty),*) $(-> $result)?,)*
            _library: libloading::Library,
        }

        #[inline]
        pub(super) fn api() -> crate::Result<&'static Api> {
            static API: std::sync::OnceLock<Result<Api, String>> = std::sync::OnceLock::new();
            // SAFETY: the signatures are those of the vendor's header, and the library is never closed.
            let open = || unsafe {
                let library = libloading::Library::new($file)?;
                Ok(Api { $($name: *library.get(stringify!($name).as_bytes())?,)* _library: library })
            };
            let describe = |error: libloading::Error| format!("{} could not be loaded ({error})", $what);
            API.get_or_init(|| open().map_err(describe)).as_ref().map_err(|why| crate::Error::NoDevice(why.clone()))
        }
    };
}

pub(crate) use lazy_library;
