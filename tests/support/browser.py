"""A chat client in a browser tab, and checks of a page's layout."""

import os
from contextlib import asynccontextmanager
from pathlib import Path

SCREENSHOTS = os.environ.get("VIEWER_SCREENSHOTS")
LOOKS = [(390, "dark"), (390, "light"), (820, "dark"), (820, "light")]
PAPER = {"light": "rgb(255, 255, 255)", "dark": "rgb(23, 24, 28)"}


class Chat:
    """A browser tab that holds the test host."""

    def __init__(self, page):
        from playwright.async_api import expect

        expect.set_options(timeout=30_000)
        self.page, self.view, self._expect = page, page.frame_locator("iframe"), expect

    def expect(self, selector):
        return self._expect(self.view.locator(selector))

    async def call(self, tool, host=None, **arguments):
        await self.page.evaluate("callTool", {"name": tool, "args": arguments} | (host or {}))

    async def result(self):
        return (await self.page.evaluate("finished"))["structuredContent"]

    async def measure(self, selector, expression):
        return await self.view.locator(selector).evaluate(f"element => {expression}")

    async def use(self, tool, **arguments):
        """A call of the client's model, which the view is not told of."""
        call = {"name": tool, "arguments": arguments}
        result = await self.page.evaluate("call => client.callTool(call)", call)
        return result["structuredContent"]

    async def photograph(self, name):
        if SCREENSHOTS:
            frame = self.page.locator("iframe")
            await frame.screenshot(path=Path(SCREENSHOTS, f"{name}.png"), animations="disabled")

    async def check_layout(self, name):
        """At each width and in each theme, nothing is wider than the page."""
        for width, theme in LOOKS:
            await self.page.set_viewport_size({"width": width, "height": 900})
            await self.page.evaluate("theme => bridge.sendHostContextChange({theme})", theme)
            await self.expect("body").to_have_css("background-color", PAPER[theme])
            await self.expect("body").to_have_css("width", f"{width}px")
            for part in ("html", "header", "main"):
                assert await self.measure(part, "element.scrollWidth") <= width
            await self.photograph(f"{name}-{width}-{theme}")


async def check_file_layout(page, name):
    for width, theme in LOOKS:
        await page.set_viewport_size({"width": width, "height": 900})
        await page.emulate_media(color_scheme=theme)
        assert (
            await page.evaluate("getComputedStyle(document.body).backgroundColor") == PAPER[theme]
        )
        assert await page.evaluate("document.documentElement.scrollWidth") <= width
        if SCREENSHOTS:
            path = Path(SCREENSHOTS, f"{name}-{width}-{theme}.png")
            await page.screenshot(path=path, full_page=True)


@asynccontextmanager
async def open_chat(browser, server, host_script):
    page = await browser.new_page(
        viewport={"width": 820, "height": 900}, device_scale_factor=2 if SCREENSHOTS else 1
    )
    strays = []

    async def serve(route):
        if route.request.url == f"{server}/host":  # On the server's origin, which it insists on.
            return await route.fulfill(content_type="text/html", body="<body style='margin:0'>")
        strays.append(route.request.url)
        return await route.abort()

    await page.route(lambda url: url != f"{server}/mcp", serve)
    page.on("pageerror", lambda error: strays.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and strays.append(line.text))
    await page.goto(f"{server}/host")
    await page.add_script_tag(content=host_script)
    yield Chat(page)
    await page.close()
    assert not strays
