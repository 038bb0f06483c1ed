"""Every command, in the order of `--help`. A function's signature gives its options."""

from mcp_swarms.cli import cluster, compare, conversations, demo, doctor, install, jobs, spend
from mcp_swarms.cli.serve import app
from mcp_swarms.cli.update_prices import update_prices
from mcp_swarms.code_fix.command import fix
from mcp_swarms.code_review.history.command import PastFaults
from mcp_swarms.code_review.terminal.command import review
from mcp_swarms.code_review.terminal.dismiss import dismiss
from mcp_swarms.code_review.terminal.reviewers import by_reviewer

__all__ = ["app"]

app.command("run")(conversations.run)
app.command("review")(review)
app.command("dismiss")(dismiss)
app.command("fix")(fix)
app.command("batch")(jobs.batch)
app.command("compare")(compare.command(PastFaults))
app.command("resume")(conversations.resume)
app.command("list")(conversations.print_list)
app.command("show")(conversations.show)
app.command("interject")(conversations.interject)
app.command("spend")(spend.command(by_reviewer))
app.command("cancel")(conversations.cancel)
app.command("delete")(conversations.delete)
app.command("doctor")(doctor.doctor)
app.command("update-prices")(update_prices)
app.command("demo")(demo.demo)
app.command("install")(install.install_or_print)
app.command("worker")(cluster.worker)
app.command("move-store")(cluster.move_store)
