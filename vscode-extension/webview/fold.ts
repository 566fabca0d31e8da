// A row that opens to show more.
import { fill, h, icon } from "./dom";
import type { Child } from "./dom";

export class Fold {
  readonly element: HTMLElement;
  readonly row = h("div", "row");
  readonly body = h("div", { className: "body", hidden: true });
  private readonly toggle = h("button", { className: "toggle", ariaExpanded: "false" });
  private isUsersChoice = false;

  /** Makes a closed fold. `onOpen` fills the body, so that the body costs nothing while the fold is closed. */
  constructor(
    className: string,
    private readonly onOpen: () => void,
  ) {
    this.element = h("div", `fold ${className}`, this.row, this.body);
    this.row.append(this.toggle);
    this.row.onclick = ({ target }) => {
      if (target instanceof Element && target.closest("a, button:not(.toggle)")) return;
      this.isUsersChoice = true;
      this.show(!this.isOpen);
    };
  }

  get isOpen(): boolean {
    return !this.body.hidden;
  }

  label(iconName: string, text: string, spoken: string, ...rest: Child[]): void {
    fill(this.toggle, icon(iconName), h("span", "", text)).ariaLabel = spoken;
    while (this.toggle.nextSibling) this.toggle.nextSibling.remove();
    this.row.append(...fill(h("div"), ...rest).childNodes);
  }

  /** Opens or closes the fold, unless the user has already opened or closed it. */
  suggest(isOpen: boolean): void {
    this.show(this.isUsersChoice ? this.isOpen : isOpen);
  }

  private show(isOpen: boolean): void {
    this.body.hidden = !isOpen;
    this.toggle.ariaExpanded = String(isOpen);
    if (isOpen) this.onOpen();
  }
}
