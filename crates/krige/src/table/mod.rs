//! Reads a file of results or points: an export, Optuna's table, a spreadsheet, or a lab's filled-in batch.

mod entry;
mod frameworks;
mod header;
mod import;
mod json;
mod numbers;
mod sheet;
mod text;

use std::io::{BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use krige_client::{Kind, Result, Spool};
use krige_core::{Params, Spec};

use self::entry::{Entry, Wanted};
pub use self::import::{ImportOptions, Imported, import};
use self::sheet::Sheet;

type Entries = Box<dyn Iterator<Item = std::result::Result<Entry, String>> + Send>;

enum Table {
    Json(Spool, Arc<Spec>),
    Sheet(Arc<Sheet>),
}

impl Table {
    fn open(path: &Path, spec: Arc<Spec>) -> Result<Self> {
        let text = text::spool(path)?;
        match BufReader::new(text.clone()).bytes().map_while(|byte| byte.ok()).find(|byte| !byte.is_ascii_whitespace())
        {
            Some(b'{') => Ok(Self::Json(text, spec)),
            _ => Ok(Self::Sheet(Sheet::open(text, spec).map_err(Kind::Input.at(path))?.into())),
        }
    }

    fn entries(&self, wanted: Wanted) -> Entries {
        match self {
            Self::Json(text, spec) => json::entries(text.clone(), spec.clone(), wanted),
            Self::Sheet(sheet) => sheet.clone().entries(wanted),
        }
    }
}

/// The points of a file that needs no results.
pub fn read_points(path: &Path, spec: &Spec) -> Result<Vec<Params>> {
    let spec = Arc::new(Spec { objectives: Vec::new(), constraints: Vec::new(), ..spec.clone() });
    let point = |mut entry: Entry| {
        entry.complete(&spec);
        let point = spec.space.point(&entry.params.params(&spec.space));
        Ok(spec.space.named(&point.map_err(|cause| format!("line {}: {cause}", entry.line))?))
    };
    let points = Table::open(path, spec.clone())?.entries(|_, _| true).map(|entry| entry.and_then(point));
    let points: Vec<Params> = points.collect::<std::result::Result<_, String>>().map_err(Kind::Input.at(path))?;
    if points.is_empty() { Err(Kind::Input.at(path)("it has no points")) } else { Ok(points) }
}
