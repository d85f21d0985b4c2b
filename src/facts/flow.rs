use fnv::FnvHashMap;

use super::site::Site;

/// One place in the job's files that reads a value, whether or not this run got as far as that.
#[derive(Debug, Clone)]
pub struct Flow {
    pub from: Carrier,
    pub to: Use,
    pub at: Site,
}

/// A project's flows, by what they come from.
#[derive(Debug, Clone, Default)]
pub struct Flows {
    of_names: FnvHashMap<String, Vec<Flow>>,
    of_places: Vec<Flow>,
}

impl Flows {
    pub fn of_name(&self, name: &str) -> &[Flow] {
        self.of_names.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn of_places(&self) -> impl Iterator<Item = (&Site, &Flow)> {
        self.of_places.iter().filter_map(|flow| match &flow.from {
            Carrier::Place(place) => Some((place, flow)),
            Carrier::Name(_) => None,
        })
    }
}

impl FromIterator<Flow> for Flows {
    fn from_iter<I: IntoIterator<Item = Flow>>(all: I) -> Self {
        let mut flows = Self::default();
        for flow in all {
            match &flow.from {
                Carrier::Name(name) => flows.of_names.entry(name.clone()).or_default().push(flow),
                Carrier::Place(_) => flows.of_places.push(flow),
            }
        }
        flows
    }
}

#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(not(feature = "project"), expect(dead_code, reason = "only a project's reader makes some"))]
pub enum Carrier {
    /// A variable, field, key or option, as [`carrier_name`] writes it. Scopes are not told apart.
    Name(String),
    /// Any value that is written inside this stretch of a file.
    Place(Site),
}

#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(not(feature = "project"), expect(dead_code, reason = "only a project's reader makes some"))]
pub enum Use {
    /// It is given another name.
    Alias(String),
    /// A function of the project's takes it by this name.
    Parameter(String),
    /// A library or a command takes it by this name.
    Keyword { name: String, call: String, is_evaluation: bool },
    /// An array's size or a slice's, along its first axis or a later one.
    Axis { is_first: bool },
    /// A loop repeats, or acts once, for each so many.
    Period,
    /// A loss is divided by it.
    LossShare,
    /// It is only tested, or compared with another variable.
    Bound,
    /// Another script, or another call, runs with it too.
    Caller,
    /// Code sets it anew.
    Overwrite,
    /// The same, to a value that it works out.
    Recompute,
    /// The value of this name, if it has one, is worked out from it.
    Derived(Option<String>),
}

/// A statement that adds a value to a variable or a container, and so keeps that value's graph.
#[derive(Debug, Clone)]
pub struct Keeping {
    pub holder: String,
    pub value: Site,
    /// A method can be called on the value with no brackets around it.
    pub is_atom: bool,
}

/// Code on the way to the failure that only evaluates.
#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "project"), expect(dead_code, reason = "only a project's reader makes some"))]
pub enum Evaluation {
    /// The start of a function's `def`.
    Function(Site),
    /// A whole `for` statement.
    Loop(Site),
}

/// `--batch-size` and `data.batch_size` are `batch_size`.
pub fn carrier_name(name: &str) -> String {
    name.rsplit('.').next().unwrap_or_default().trim_start_matches(['-', '+']).replace('-', "_")
}
