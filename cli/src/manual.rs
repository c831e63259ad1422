//! `completions` and `man`.

use clap_complete::Shell;
use stepwell_core::Error;
use stepwell_core::text::unknown;

use crate::console::{Console, Status};
use crate::{App, arguments};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stepwell completions bash > stepwell.bash")]
pub(crate) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(self, app: &App, console: &mut Console<'_>) -> Result<Status, Error> {
        let mut script = vec![];
        clap_complete::generate(self.shell, &mut arguments::grammar(app), app.name, &mut script);
        console.print(&String::from_utf8_lossy(&script)).map(|()| Status::Passed)
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stepwell man | man -l -\n  stepwell man simulate > stepwell-simulate.1"
)]
pub(crate) struct Man {
    /// Print the page of this subcommand
    command: Option<String>,
}

impl Man {
    pub(crate) fn run(self, app: &App, console: &mut Console<'_>) -> Result<Status, Error> {
        let mut root = arguments::grammar(app).disable_help_subcommand(true);
        root.build();
        let command = match &self.command {
            None => &root,
            Some(name) => root.find_subcommand(name).ok_or_else(|| {
                let names = root.get_subcommands().map(clap::Command::get_name);
                Error::Input(unknown("subcommand", name, names))
            })?,
        };
        let mut page = vec![];
        clap_mangen::Man::new(command.clone()).render(&mut page).map_err(Error::io("the page"))?;
        console.print(&String::from_utf8_lossy(&page)).map(|()| Status::Passed)
    }
}
