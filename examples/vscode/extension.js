const { LanguageClient } = require("vscode-languageclient/node");

exports.activate = (context) => {
  const server = { command: "maskc", args: ["lsp"] };
  const client = new LanguageClient("maskc", server, { documentSelector: [{ language: "mask" }] });
  context.subscriptions.push(client);
  return client.start();
};
