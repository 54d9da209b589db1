"""Reports in a real browser."""

import pytest
import report_samples as samples
from axe_playwright_python.sync_playwright import Axe
from msgspec.structs import replace
from playwright.sync_api import expect, sync_playwright

from stallscope.model.run import Chunk
from stallscope.model.stacks import Frame, Stack
from stallscope.record import store
from stallscope.report.formats import html
from support import need

FOLDER = "résultats 100%"
MARKUP = (
    "\"'></title></code></samp></script><img class=planted src=planted.png onerror=window.planted=1>"
    "<script>window.planted=1</script><!--\u202e" + "W" * 70
)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    """show(result) opens its report. Any error, or any request but for the file itself, fails the test."""
    complaints, pages = [], []
    path = tmp_path / FOLDER / "report.html"
    path.parent.mkdir()

    def open_report(result, width=1200, **options):
        path.write_text(html.render(result), encoding="utf-8")
        page = browser.new_page(viewport={"width": width, "height": 800}, **options)
        pages.append(page)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.message))
        page.on("request", lambda request: request.url == path.as_uri() or complaints.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_report
    for page in pages:
        page.close()
    assert complaints == []


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")


def serious_findings(page):
    violations = (
        Axe().run(page, options={"resultTypes": ["violations"], "preload": False}).response["violations"]
    )
    return [(v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")]


def sideways_scroll(page):
    return page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")


@pytest.mark.parametrize("sample", samples.ALL)
def test_markup_is_inert_and_the_page_is_accessible_on_a_phone(show, sample):
    page = show(sample(MARKUP), width=400)
    unfold(page)
    assert page.evaluate("[window.planted, document.images.length, document.scripts.length]") == [None, 0, 1]
    assert "<script>window.planted=1</script><!--\\u202e" in page.inner_text("main")
    assert sideways_scroll(page) == 0
    assert serious_findings(page) == []


@pytest.mark.long
@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("sample", samples.ALL)
def test_the_page_is_accessible_in_light_and_dark(show, sample, scheme):
    page = show(sample(), color_scheme=scheme)
    unfold(page)
    assert sideways_scroll(page) == 0
    assert serious_findings(page) == []


def test_the_accessibility_check_can_fail(show):
    page = show(samples.passed())
    page.locator("h1").evaluate("(heading) => (heading.style.color = '#eee')")
    assert [rule for rule, _ in serious_findings(page)] == ["color-contrast"]


def test_the_first_screen_answers_without_scripts(show):
    page = show(samples.hung(), java_script_enabled=False)
    for answer in (
        "hung",
        "spins in sched_yield",
        "phase “compute”",
        "likely",
        "All 20 samples",
        "triage bench",
    ):
        expect(page.get_by_text(answer).first).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("stallscope run -- /home/ada/bench")).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("Single Precision Compute")).to_be_visible()
    # Controls that need a script do not show without one.
    expect(page.get_by_role("button")).to_have_count(0)
    expect(page.get_by_role("searchbox")).to_have_count(0)


def test_the_output_is_searched_and_keeps_its_colours(show):
    page = show(samples.hung())
    page.get_by_role("searchbox").fill("FLOAT12")
    expect(page.locator("#output output")).to_have_text("Match 1 of 1")
    expect(page.locator(".current")).to_contain_text("float12")
    expect(page.get_by_text("float8 :")).to_be_visible()
    expect(page.get_by_text("62.2", exact=True)).to_have_css("color", "rgb(22, 107, 56)")


def test_long_output_opens_at_its_end_and_all_of_it_is_searched(show):
    text = "".join(f"line {n}.\n" for n in range(2450))
    page = show(replace(samples.passed(), output=(Chunk(1, "stdout", text),)))
    page.get_by_role("link", name="Output").click()
    expect(page.get_by_text("line 2449.")).to_be_in_viewport()
    page.get_by_role("searchbox").fill("777.")
    for line in (776, 777, 778):
        expect(page.get_by_text(f"line {line}.")).to_be_in_viewport()
    page.get_by_role("searchbox").press("Enter")
    expect(page.get_by_text("line 1777.")).to_be_in_viewport()
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#output output")).to_have_text("Match 1 of 2")


def test_idle_threads_unfold_by_keyboard(show):
    page = show(samples.hung())
    idle = page.locator("#stacks").get_by_text("clone3")
    expect(idle).to_be_hidden()
    page.locator("#stacks summary").first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(idle).to_be_visible()


def test_a_sweep_cell_opens_by_keyboard_without_scripts(show):
    page = show(samples.sweep(), java_script_enabled=False)
    page.get_by_role("button", name="hung").first.press("Enter")
    expect(page.get_by_role("heading", name="bench=cube0, driver=1.7, opt=1")).to_be_visible()
    expect(page.locator(":popover-open")).to_contain_text("Run 1")
    page.keyboard.press("Escape")
    expect(page.locator(":popover-open")).to_have_count(0)


def test_files_are_linked_to_only_while_the_page_is_in_its_folder(show, tmp_path):
    page = show(replace(samples.sweep(), folder=f"/before/it/moved/{FOLDER}"))
    page.get_by_role("button", name="hung").first.click()
    expect(page.get_by_role("link", name="Run 1")).to_have_attribute("href", "./trials/1/report.html")
    for sample in (samples.sweep, samples.triage, samples.ranks, samples.hung):
        alone = show(replace(sample(), folder=str(tmp_path / "results")))
        assert alone.locator("a:not([href^='#'])").count() == 0


def test_the_page_of_a_run_refreshes_itself_until_the_run_ends(show, tmp_path):
    done = replace(samples.passed(), folder=str(tmp_path / FOLDER))
    page = show(replace(done, outcome="running", summary=""))
    expect(page.get_by_role("heading", level=1)).to_contain_text("Still running")
    store.write_whole(tmp_path / FOLDER / "report.html", html.render(done).encode())
    expect(page.get_by_role("heading", level=1)).to_have_text(done.summary, timeout=60_000)
    assert page.locator("body[data-running]").count() == 0


def test_where_shows_the_whole_place_and_the_users_frame_in_bold(show):
    run = samples.deadlocked()
    (stall,) = run.stalls
    name = "Solver<float, Device::OpenCL>::enqueue_and_wait_for_every_block(Queue&, int)"
    frames = (*samples.frames(*["wait"] * 9), Frame(name, "/bin/bench", file="solver.cc", line=412))
    stack = Stack(70, (71, 72), frames, role="culprit")
    page = show(replace(run, stalls=(replace(stall, stacks=(stack,)),)))
    place, where = page.locator(".answers .own small"), page.locator(".answers > div").first
    expect(place).to_have_text("solver.cc:412")
    assert place.evaluate("(small) => small.scrollWidth <= small.clientWidth")
    assert where.evaluate("(box) => box.scrollWidth <= box.clientWidth")
    expect(page.locator(".answers .own code")).to_have_css("font-weight", "700")
    expect(page.locator(".cycle .node").first).to_contain_text(f"in {name} solver.cc:412, calling wait")


def test_the_command_is_copied_exactly(show):
    run = samples.passed(" '<a  b>' &")
    page = show(run, permissions=["clipboard-read", "clipboard-write"])
    page.locator(".command", has_text="Run it again").get_by_role("button").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == run.reproduce
    page.get_by_role("button", name="Copy the environment").click()
    expect(page.locator("#environment button")).to_have_text("Copied")
    assert f"Kernel: {run.environment.kernel}\n" in page.evaluate("navigator.clipboard.readText()")


def test_print_is_light_with_nothing_folded_away(show):
    page = show(samples.hung(), width=700, color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 21, 28)")
    page.emulate_media(media="print")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    expect(page.locator(".log")).to_have_css("max-height", "none")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("#stacks").get_by_text("clone3")).to_be_visible()
    assert sideways_scroll(page) == 0


def test_the_dashboard_leads_from_a_change_to_its_plot_and_to_that_nights_report(show, tmp_path):
    history = samples.history()
    page = show(replace(history, folder=str(tmp_path / FOLDER), source=history.source))
    expect(page.locator("#nights tbody tr").first.locator("td").nth(5)).to_have_text("worse")
    expect(page.locator("#changes")).to_contain_text("POCL_MAX_PTHREAD_COUNT 2 → 1")
    expect(page.locator("#faults")).to_contain_text("3 of 10")
    expect(page.locator("#skipped")).to_contain_text("torn")
    target = page.locator("#changes").get_by_role("link", name="night6").evaluate("(link) => link.href")
    assert target == f"file://{history.source}/night6/fft/report.html"
    page.locator("#changes").get_by_role("link", name="time").click()
    expect(page.locator(".values:target")).to_be_in_viewport()
    marker = page.locator(".values:target .marker").bounding_box()["x"]
    dots = [dot.bounding_box()["x"] for dot in page.locator(".values:target .dots path").all()]
    assert [x > marker for x in dots] == [False] * 5 + [True] * 5


def test_a_comparison_plots_each_run_of_both_sides(show):
    worst = show(samples.compare()).locator("#values figure").first
    expect(worst).to_contain_text("float4")
    titles = worst.locator(".dots title").all_text_contents()
    assert (len(titles), titles[0], titles[5]) == (10, "1.7, run 1: 1,480", "2.0, run 1: 911.4")
