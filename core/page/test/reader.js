// What a reader sees and does on a page.

export const text = (page, selector) => page.locator(selector).first().textContent();
export const texts = (page, selector) => page.locator(selector).allTextContents();
export const count = (page, selector) => page.locator(selector).count();
export const step = async (page) => Number(await page.getByRole("slider").inputValue());
export const press = async (page, key) => {
  await page.keyboard.press(key);
  return step(page);
};
export const atStep = (page, number) =>
  page.locator(".panel h2", { hasText: new RegExp(`^Step ${number}\\b`) }).waitFor();

/** Whether the middle of an element can be seen, with nothing scrolled or laid over it. */
export const inSight = (page, selector) =>
  page
    .locator(selector)
    .first()
    .evaluate((element) => {
      const { x, y, width, height } = element.getBoundingClientRect();
      return document.elementsFromPoint(x + width / 2, y + height / 2).includes(element);
    });

/** The runs that a page holds. */
export const runs = async (page) =>
  (await texts(page, "script[type='application/json']")).map((json) => JSON.parse(json));
