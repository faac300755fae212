// The panel beside the editor that shows the diagram of the spec being edited.

const vscode = require("vscode");

const DELAY = 200; // milliseconds after the last keystroke

class DiagramPanel {
  /** `draw` asks the server for the diagram of the file at a URI. */
  constructor(extensionUri, draw) {
    this.extensionUri = extensionUri;
    this.draw = draw;
    this.listeners = [
      vscode.window.onDidChangeActiveTextEditor((editor) => this.follow(editor)),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        if (document.languageId === "yaml") this.updateSoon();
      }),
    ];
  }

  show() {
    const editor = vscode.window.activeTextEditor;
    if (this.panel) this.panel.reveal(undefined, true);
    else this.open();
    this.follow(editor);
  }

  open() {
    const beside = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    const options = { enableScripts: true, localResourceRoots: [this.extensionUri] };
    this.panel = vscode.window.createWebviewPanel("archspec.diagram", "Diagram", beside, options);
    this.panel.onDidDispose(() => (this.panel = undefined));

    const webview = this.panel.webview;
    const address = (name) => webview.asWebviewUri(vscode.Uri.joinPath(this.extensionUri, name));
    webview.onDidReceiveMessage(({ place }) => (place ? this.goTo(place) : this.update()));
    webview.html = `<!doctype html>
      <meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy"
        content="default-src 'none'; style-src ${webview.cspSource}; script-src ${webview.cspSource}">
      <link rel="stylesheet" href="${address("webview.css")}">
      <p id="problem" role="status"></p>
      <div id="diagram"></div>
      <script src="${address("webview.js")}"></script>`;
  }

  follow(editor) {
    if (editor?.document.languageId !== "yaml") return;
    // A click on a box may open the file that this spec extends. The diagram then stays.
    if (editor.document.uri.toString() === this.visited) return;
    this.visited = undefined;
    this.uri = editor.document.uri;
    this.column = editor.viewColumn;
    this.updateSoon();
  }

  updateSoon() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.update(), DELAY);
  }

  async update() {
    if (!this.panel || !this.uri) return;
    const uri = this.uri;
    const diagram = await this.draw(uri);
    if (!this.panel || uri !== this.uri) return;
    this.panel.title = `Diagram of ${uri.path.split("/").pop()}`;
    this.panel.webview.postMessage({ ...diagram, file: uri.toString() });
  }

  goTo({ uri, range: { start, end } }) {
    const file = vscode.Uri.parse(uri);
    const selection = new vscode.Range(start.line, start.character, end.line, end.character);
    this.visited = file.toString();
    vscode.window.showTextDocument(file, { viewColumn: this.column, selection });
  }

  dispose() {
    clearTimeout(this.timer);
    this.panel?.dispose();
    for (const listener of this.listeners) listener.dispose();
  }
}

module.exports = { DiagramPanel };
