# Lets a Mix project depend on this repository as a whole. The package is in elixir/.
defmodule Rookery.Repository.MixProject do
  use Mix.Project

  def project do
    [
      app: :rookery,
      version: "1.1.0",
      elixir: "~> 1.14",
      elixirc_paths: ["elixir/lib"],
      erlc_paths: ["elixir/src"]
    ]
  end

  def application, do: [extra_applications: [:logger], mod: {Rookery.Application, []}]
end
