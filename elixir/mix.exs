defmodule Rookery.MixProject do
  use Mix.Project

  def project do
    [
      app: :rookery,
      version: "1.0.0",
      elixir: "~> 1.14",
      description: "Starts and supervises a Rookery node"
    ]
  end

  def application, do: [extra_applications: [:logger]]
end
