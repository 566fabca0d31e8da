// Follows the end of the chat, unless the user has scrolled up to read.
import { h, iconButton } from "./dom";

export class Scroller {
  readonly content = h("div", "content");
  private readonly port = h("div", { className: "port", tabIndex: 0, role: "region", ariaLabel: "Chat" }, this.content);
  private readonly jump = iconButton("arrow-down", "Go to the end", () => this.follow());
  readonly element = h("main", "", this.port, this.jump);
  private isFollowing = true;
  private top = 0;

  constructor() {
    const { port } = this;
    this.jump.hidden = true;
    port.addEventListener("scroll", () => {
      const isAtEnd = port.scrollHeight - port.scrollTop - port.clientHeight < 8;
      if (isAtEnd || port.scrollTop < this.top) this.jump.hidden = this.isFollowing = isAtEnd;
      this.top = port.scrollTop;
    });
    // A row that the user opens stays where it is.
    port.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest(".row")) this.isFollowing = false;
    });
    const sizes = new ResizeObserver(() => {
      this.isFollowing ||= port.scrollHeight - port.scrollTop - port.clientHeight < 8;
      if (this.isFollowing) this.follow();
      else this.jump.hidden = false;
    });
    sizes.observe(this.content);
    sizes.observe(port);
  }

  follow(): void {
    this.jump.hidden = this.isFollowing = true;
    this.port.scrollTop = this.port.scrollHeight;
    this.top = this.port.scrollTop;
  }
}
