"""Uses the viewer's page in Chromium: `TRIAL URL`. Any message on its console is a failure."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


def picture(page):
    return page.evaluate("document.querySelector('#picture').toDataURL()")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def step(page, count, until):
    for _ in range(count):
        page.keyboard.press("ArrowRight")
    expect(page.locator("#clock")).to_contain_text(f"· {until} s")


def settle(page):
    """Waits until the server has nothing new to show, and the page has drawn what it was sent."""
    for _ in range(2):
        page.wait_for_event("response", lambda response: response.json()["view"] is None)


def readings(page):
    settle(page)
    return page.locator("#plots output").all_text_contents()


def restart(page):
    timeline = page.get_by_label("Timeline")
    timeline.fill(timeline.get_attribute("min"))
    expect(page.locator("#clock")).to_contain_text("· 0.00 s")


def robot(page):
    press(page, "Observations")
    press(page, "Play")
    expect(page.locator("#clock")).not_to_contain_text("· 0.00 s")
    press(page, "Pause")
    expect(page.locator("#play")).to_have_text("Play")
    paused = readings(page), page.locator("#clock").text_content()
    assert paused == (readings(page), page.locator("#clock").text_content())

    restart(page)
    press(page, "Step")
    step(page, 14, "0.30")
    alone, standing = readings(page), picture(page)
    restart(page)
    settle(page)
    box = page.locator("#picture").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + 0.38 * box["height"]
    press(page, "Push")
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 300, y - 150, steps=3)
    step(page, 15, "0.30")
    page.mouse.up()
    pushed = readings(page)
    ways = [float(each[0].replace("−", "-").split(",")[0]) for each in (alone, pushed)]
    assert ways[1] > ways[0] + 0.05 and picture(page) != standing, (alone, pushed)

    restart(page)
    step(page, 15, "0.30")
    assert readings(page) == alone
    for name in ["Contacts", "Frames", "Masses"]:
        before = picture(page)
        press(page, name)
        settle(page)
        assert picture(page) != before, name
    page.mouse.move(x, y)
    for move in [lambda: page.mouse.wheel(0, 200), lambda: page.get_by_label("Worlds").select_option("4 worlds")]:
        before = picture(page)
        move()
        settle(page)
        assert picture(page) != before


def names(page):
    expect(page.locator("#name")).to_have_text("<i>pendulum")
    expect(page.locator("#joints span")).to_have_text("<img src=x onerror=alert(1)>")
    page.locator("#joints input").evaluate("knob => { knob.value = knob.max; knob.oninput(); }")
    expect(page.locator("#joints output")).to_contain_text("3.1")
    Path("<i>pendulum.xml").write_text('<mujoco><worldbody><geom type="&lt;b&gt;round"/></worldbody></mujoco>')
    expect(page.locator("#error")).to_contain_text("<b>round")
    assert page.locator("#name i, #joints img, #error b").count() == 0


def instruction(page):
    def actions(sentence):
        press(page, "Control")
        page.get_by_label("Instruction").fill(sentence)
        press(page, "Tell")
        press(page, "Actions")
        restart(page)
        step(page, 1, "0.10")
        return readings(page)

    press(page, "Pause")
    press(page, "Episodes")
    press(page, "Go")
    expect(page.locator("#clock")).to_have_text("Episode 0 · 0.00 s")
    press(page, "Sampled chunks")
    own, asked = actions(""), page.locator("#instruction").text_content().strip("“”")
    assert actions(asked) == own
    assert actions("<b>lift</b> it") != own
    expect(page.locator("#instruction")).to_contain_text("“<b>lift</b> it”")
    assert actions("") == own
    assert page.locator("#cameras img").first.evaluate("image => image.naturalWidth") > 0


trial, url = sys.argv[1:]
with sync_playwright() as playwright:
    chromium = shutil.which("chromium") or sys.exit("there is no chromium")
    page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1366, "height": 768})
    complaints = []
    for event in ["console", "pageerror", "dialog", "requestfailed"]:
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on("request", lambda request: request.url.startswith((url, "data:")) or complaints.append(request.url))
    page.goto(url)
    expect(page.locator("#clock")).to_contain_text("Episode")
    {"robot": robot, "names": names, "instruction": instruction}[trial](page)
    assert not complaints and page.locator("#notices .bad").count() == 0, complaints
print(trial, "passed")
