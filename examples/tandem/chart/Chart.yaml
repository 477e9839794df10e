apiVersion: v2
name: tandem
version: 1.0.0
