// Starts the language server from the user's own environment.

const vscode = require("vscode");
const { LanguageClient, RevealOutputChannelOn } = require("vscode-languageclient/node");
const { DiagramPanel } = require("./panel");

let client;
let starting = Promise.resolve();

async function pythonExtension() {
  // In an untrusted folder, it might select an interpreter that came with the folder.
  if (!vscode.workspace.isTrusted) return undefined;
  return vscode.extensions.getExtension("ms-python.python")?.activate();
}

async function serverCommand() {
  const settings = vscode.workspace.getConfiguration("archspec");
  const args = ["lsp", ...settings.get("plugins").map((plugin) => `--plugin=${plugin}`)];
  let python = settings.get("python");
  if (!python) {
    const environments = (await pythonExtension())?.environments;
    const selected = await environments?.resolveEnvironment(environments.getActiveEnvironmentPath());
    python = selected?.executable.uri?.fsPath;
  }
  // Without -P, Python would import modules from the open folder.
  if (python) return { command: python, args: ["-P", "-m", "archspec", ...args] };
  return { command: "archspec", args };
}

async function start(watcher, outputChannel) {
  if (client?.isRunning()) await client.stop();
  const server = await serverCommand();
  client = new LanguageClient("archspec", "archspec", server, {
    documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "yaml" })),
    synchronize: { fileEvents: watcher },
    outputChannel,
    revealOutputChannelOn: RevealOutputChannelOn.Never,
  });
  try {
    await client.start();
  } catch {
    vscode.window.showErrorMessage(
      `archspec could not be started with ${server.command}. Install it there, or set archspec.python.`,
    );
  }
}

async function activate(context) {
  const watcher = vscode.workspace.createFileSystemWatcher("**/*.{yaml,yml}");
  const output = vscode.window.createOutputChannel("archspec", { log: true });
  const restart = () => (starting = starting.then(() => start(watcher, output)));
  const diagram = new DiagramPanel(context.extensionUri, async (uri) => {
    await starting;
    if (!client.isRunning()) return { problem: "The server is not running." };
    return client.sendRequest("archspec/diagram", { uri: client.code2ProtocolConverter.asUri(uri) });
  });

  context.subscriptions.push(
    watcher,
    output,
    diagram,
    vscode.commands.registerCommand("archspec.showDiagram", () => diagram.show()),
    vscode.commands.registerCommand("archspec.restart", restart),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration("archspec")) restart();
    }),
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
  );
  await restart();
  const environments = (await pythonExtension())?.environments;
  if (environments) context.subscriptions.push(environments.onDidChangeActiveEnvironmentPath(restart));
}

function deactivate() {
  return client?.isRunning() ? client.stop() : undefined;
}

module.exports = { activate, deactivate };
