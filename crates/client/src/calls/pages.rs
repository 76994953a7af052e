//! The dashboard and the report.

use krige_proto::{GetDashboardRequest, GetDashboardResponse, RenderReportRequest};

use crate::{Client, Result};

impl Client {
    /// Links that log a browser in, and open at `study` unless that is empty.
    pub async fn dashboard(&self, study: &str, read_only: bool) -> Result<GetDashboardResponse> {
        let request = GetDashboardRequest { study: study.into(), read_only };
        self.call(&request, |mut stub, request| async move { stub.get_dashboard(request).await }).await
    }

    /// One HTML file, with the ends of failed trials' `logs` or without.
    pub async fn html_report(&self, study: &str, logs: bool) -> Result<Vec<u8>> {
        let (request, mut file) = (RenderReportRequest { study: study.into(), logs }, Vec::new());
        let mut pieces =
            self.call(&request, |mut stub, request| async move { stub.render_report(request).await }).await?;
        while let Some(response) = pieces.message().await? {
            file.extend(response.piece);
        }
        Ok(file)
    }
}
