"""The app in real Chromium, and through `gradio_client`."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect

import dmsm
from dmsm.data.samples import sample_folder

NASTY = "<img src=x onerror=window.hacked=1>"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = shutil.copytree(sample_folder(), tmp_path_factory.mktemp("app") / "photos")
    (folder / "chelsea.png").rename(folder / f"{NASTY}.png")
    (folder / "secret.txt").write_text("secret")
    return folder


@pytest.fixture(scope="module")
def url(serve, folder, photo_run):
    with serve(folder, "--model", "siglip2", "--model", photo_run, cwd=folder) as url:
        yield url


def search(page, text):
    page.locator("#query").get_by_role("textbox").fill(text)
    page.keyboard.press("Enter")


def test_a_user_searches_follows_a_result_uploads_and_ranks(page, url, folder):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(url)
    expect(page.locator("#results img")).to_have_count(12)
    search(page, "a tabby cat")
    first = page.locator("#results .thumbnail-item").first
    expect(page.locator("#results-status")).to_contain_text("a tabby cat")
    expect(first).to_contain_text(NASTY)
    first.click()
    page.get_by_role("button", name="Similar photos").click()
    expect(first).to_contain_text("1.00")

    page.get_by_role("tab", name="Captions").click()
    bad = {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": b"no photo"}
    page.locator("#photo input[type=file]").set_input_files(bad)
    expect(page.get_by_text("cannot be read as a photo")).to_be_visible()
    expect(page.locator("#photo").get_by_text("Click to Upload")).to_be_visible()
    page.locator("#photo input[type=file]").set_input_files(folder / "coffee.png")
    expect(page.locator("#photo img[src$='.jpg']")).to_be_visible()
    page.get_by_label("Your own captions").fill(f"{NASTY}\na cup of coffee")
    page.get_by_role("button", name="Rank only mine").click()
    expect(page.locator("#ranking li")).to_contain_text(["a cup of coffee", NASTY])
    page.get_by_role("button", name="Generate and rank").click()
    expect(page.locator("#ranking .first")).to_have_count(1)
    expect(page.locator("#ranking li").first).to_contain_text("fits the photo")

    assert page.evaluate("window.hacked") is None
    assert [address for address in asked if not address.startswith((url, "data:", "blob:"))] == []


def test_no_match_is_said_and_two_models_stand_side_by_side(page, url, photo_run):
    page.goto(url)
    expect(page.locator("#results img")).to_have_count(12)
    search(page, "two children playing football in the snow")
    expect(page.locator("#results-status")).to_contain_text("nothing matches")
    page.get_by_role("button", name="Show the closest").click()
    expect(page.locator("#results img")).to_have_count(12)
    page.get_by_label("Compare with").click()
    page.get_by_role("option", name=str(photo_run)).click()
    expect(page.locator("#compared-status")).to_contain_text(str(photo_run))


def test_uploaded_files_are_scored(page, url, tmp_path):
    (file := tmp_path / "a.json").write_text(json.dumps({"1": NASTY, "2": "a dog"}))
    page.goto(url)
    page.get_by_role("tab", name="Evaluate").click()
    for name in ("predictions", "references"):
        page.locator(f"#{name} input[type=file]").set_input_files(file)
        expect(page.locator(f"#{name} .file-preview")).to_be_visible()
    page.get_by_role("button", name="Score").click()
    expect(page.locator("#report")).to_contain_text("2 images scored")
    expect(page.locator("#report")).to_contain_text(NASTY)


def test_actions_can_be_called_with_gradio_client(url, folder):
    client, photo = Client(url, verbose=False), handle_file(folder / "coffee.png")
    assert client.predict("a rocket", 1, api_name="/search")[0]["id"] == "rocket.jpg"
    assert client.predict("coins.png", api_name="/similar")[0]["id"] == "coins.png"
    assert client.predict(photo, ["a bus", "coffee"], api_name="/rank")[0]["caption"] == "coffee"


def test_no_file_of_the_photo_or_working_folder_is_served(url, folder):
    for path in (folder / "secret.txt", folder / "coffee.png", "secret.txt", "coffee.png"):
        assert httpx.get(f"{url}/gradio_api/file={path}").status_code in (403, 404)
    assert httpx.get(url, headers={"Host": "elsewhere.example"}).status_code == 400
    with pytest.raises(Exception, match="no photo"):
        Client(url, verbose=False).predict("../photos/coffee.png", api_name="/similar")


def test_twenty_users_get_their_own_results_during_indexing(serve, tmp_path, paint, tiny):
    for at in range(600):
        paint(tmp_path / f"{at}.png")
    queries = [f"{'a cat ' * at}on grass" for at in range(20)]
    with serve(tmp_path, "--model", tiny) as url, ThreadPoolExecutor(20) as pool:
        client = Client(url, verbose=False)
        answers = list(pool.map(lambda query: client.predict(query, api_name="/search"), queries))
    index = dmsm.open_index(tmp_path, tiny)
    for query, answer in zip(queries, answers, strict=True):
        assert [hit["id"] for hit in answer] == [hit.id for hit in index.search(query)]


def test_a_password_guards_the_actions(serve, photos, tiny):
    with serve(photos, "--model", tiny, "--password", "sesame") as url:
        assert httpx.post(f"{url}/gradio_api/call/search", json={"data": ["x"]}).status_code == 401
        assert (
            len(
                Client(url, auth=("dmsm", "sesame"), verbose=False).predict("x", api_name="/search")
            )
            == 4
        )


def test_other_kinds_of_model_get_their_own_page(serve, page, text_run, views_run):
    with serve("--model", text_run) as url:
        page.goto(url)
        expect(page.locator("#results")).to_contain_text("documents")
        search(page, "cheap red sofa")
        expect(page.locator("#results li").first).to_contain_text("budget couch, red")
    with serve("--model", views_run) as url:
        page.goto(url)
        expect(page.locator("#results li")).to_have_count(20)
