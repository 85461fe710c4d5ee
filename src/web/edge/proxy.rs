//! The export behind `proxy`.

use super::{write_names, write_problem};
use crate::policy::edge::forward::{Incoming, forward};
use crate::web::input;
use crate::web::output::{self, ITEM, object};

#[unsafe(no_mangle)]
extern "C" fn proxy_forward() {
    let given = input::pop();
    let incoming = Incoming {
        method: given.text_of("method"),
        headers: given.get("headers"),
        unsendable: given.get("unsendable"),
        added: given.get("added"),
        adds_key: given.is_true("addsKey"),
        effect: given.text_of("effect"),
        scoped: given.is_true("scoped"),
    };
    let Some(decision) = output::checked(forward(&incoming)) else { return };
    object(ITEM, || match decision {
        Ok(names) => write_names("forwarded", names.into_iter()),
        Err(problem) => write_problem(&problem),
    });
}
