"""Reading what people type and save: option values, text files and YAML."""
