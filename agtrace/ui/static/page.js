// A plain link would load Streamlit afresh, so links within the viewer are handed to the script.
export default function ({ setTriggerValue }) {
  const onClick = (event) => {
    const copy = event.target.closest(".ag [data-copy]");
    if (copy) {
      navigator.clipboard.writeText(copy.dataset.copy).then(() => {
        copy.textContent = "Copied";
        setTimeout(() => (copy.textContent = "Copy"), 1500);
      });
      return;
    }
    const row = getSelection().isCollapsed && event.target.closest(".ag tr.linked");
    const link = event.target.closest('.ag a[href^="?"]') || row?.querySelector?.("a");
    if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
      event.preventDefault();
      if (link.matches(".opens")) document.querySelector('[data-testid="stMain"]')?.scrollTo(0, 0);
      setTriggerValue("address", link.getAttribute("href"));
    }
  };
  document.addEventListener("click", onClick);
  return () => document.removeEventListener("click", onClick);
}
